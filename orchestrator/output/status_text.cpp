#include "orchestrator/output/status_text.h"

#include <fmt/chrono.h>

#include <cmath>

#include "common/text/units.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/site/site.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/trial_id.h"

namespace trawl::output {
namespace {

constexpr std::size_t kMostFailuresShown = 10;
constexpr std::size_t kMostEndedJobsShown = 12;
constexpr std::int64_t kBarLength = 10;

std::string progress_bar(const Json& stage) {
  if (stage["state"] != store::sweep_state::kRunning || stage["trials"] == 0) return "";
  const auto filled =
      static_cast<std::size_t>(kBarLength * finished_trials(stage) / stage["trials"].get<std::int64_t>());
  return fmt::format("[{:.<{}}]", std::string(filled, '#'), kBarLength);
}

// "in 2h10m (Tue 14:30)"
std::string describe_expected_start(const Json& start, double now) {
  if (start.is_null()) return "";
  if (start <= now) return "any moment";
  const auto seconds = start.get<std::time_t>();
  std::tm local{};
  return fmt::format("in {} ({:%a %H:%M})", format_duration(std::ceil(start.get<double>() - now)),
                     *::localtime_r(&seconds, &local));
}

std::string describe_stages(const Json& stages) {
  Table table({"stage", "mode", "state", ">trials", "progress", "of which", "winner"});
  for (const Json& stage : stages) {
    Strings others;
    for (const auto& [state, count] : stage["trial_states"].items()) {
      if (state != trial_state::kDone && state != trial_state::kPending)
        others.push_back(fmt::format("{} {}", text_cell(count), state));
    }
    table.add(
        {stage["name"], stage["mode"], stage["state"],
         stage["trials"] == 0 ? "" : fmt::format("{}/{}", finished_trials(stage), text_cell(stage["trials"])),
         progress_bar(stage), join(others), describe_stage_result(stage)});
  }
  return table.render("  ");
}

std::string describe_jobs(const Json& jobs, double now) {
  Table table({"job", "gpu", "resources", "state", ">waited", ">ran", "expected start", "why"});
  std::size_t hidden = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Json& job = jobs[i];
    if (job["state"] == store::job_state::kCompleted && i + kMostEndedJobsShown < jobs.size()) {
      ++hidden;
      continue;
    }
    const auto since = [&](const Json& start, const Json& end) {
      return start.is_null() || end.is_null()
                 ? ""
                 : format_duration(std::max(0.0, end.get<double>() - start.get<double>()));
    };
    Settings resources = stated_settings(job["resources"]);
    if (!job["walltime_s"].is_null()) resources[kTime] = job["walltime_s"];
    const std::string attempt =
        job["attempt"] > 1 ? fmt::format(" (attempt {})", text_cell(job["attempt"])) : "";
    table.add({job["job_id"].is_null() ? "-" : text_cell(job["job_id"]), job["gpu"],
               describe_settings(resources), text_cell(job["state"]) + attempt,
               job["state"] == store::job_state::kQueued ? since(job["eligible"], now)
               : job["wait_at_least_s"].is_null()        ? duration_cell(job["wait_s"])
                                                  : "at least " + duration_cell(job["wait_at_least_s"]),
               since(job["started"], job["state"] == store::job_state::kRunning && job["ended"].is_null()
                                         ? Json(now)
                                         : job["ended"]),
               describe_expected_start(job["expected_start"], now), text_cell(job["reason"])});
  }
  return table.render("  ") + (hidden == 0 ? "" : fmt::format("  and {} that completed earlier\n", hidden));
}

std::string describe_failures(const Json& failures, bool has_logs) {
  Table table({"trial", "stage", "state", "cause"});
  for (std::size_t i = 0; i < std::min(failures.size(), kMostFailuresShown); ++i) {
    const Json& failure = failures[i];
    const std::int64_t others = failure["trials"].get<std::int64_t>() - 1;
    table.add({store::short_id(failure["trial_id"]) + (others == 0 ? "" : fmt::format(" +{}", others)),
               failure["stage"], failure["state"], text_cell(failure["cause"])});
  }
  if (!has_logs) return table.render("  ");
  const std::string more = failures.size() > kMostFailuresShown ? "'trawl export' lists every cause; " : "";
  return fmt::format("{}  {}'trawl logs {}' shows a trial's output\n", table.render("  "), more,
                     text_cell(failures[0]["trial_id"]));
}

std::string describe_cluster(const Json& cluster, bool has_logs, double now) {
  const bool needs_login = cluster["needs_login"];
  std::string text =
      fmt::format("\n{} ({}): {}\n", text_cell(cluster["name"]), text_cell(cluster["scheduler"]),
                  needs_login ? "needs login" : text_cell(cluster["state"]));
  if (cluster["state"] == store::sweep_state::kPaused)
    text += fmt::format("  {}\n", text_cell(cluster["message"]));
  if (!cluster["trouble"].is_null()) {
    text += fmt::format("  There has been no answer for {}, so what follows is at least that old. {}\n",
                        format_duration(now - cluster["trouble_since"].get<double>()),
                        text_cell(cluster["trouble"]));
  }
  if (needs_login) text += "  The sweep carries on there. To fetch its results, type: trawl login\n";
  text += describe_stages(cluster["stages"]);
  for (const Json& trial : cluster["running"]) {
    text += fmt::format("  Measuring {} ({}) for {}\n", store::short_id(trial["trial_id"]),
                        configuration_cell(trial["gpu"], trial["swept"]),
                        format_duration(std::max(0.0, std::floor(now - trial["started"].get<double>()))));
  }
  if (!cluster["jobs"].empty()) text += "\n" + describe_jobs(cluster["jobs"], now);
  if (!cluster["failures"].empty()) text += "\n" + describe_failures(cluster["failures"], has_logs);
  for (const Json& warning : cluster["warnings"]) text += fmt::format("  {}\n", describe_warning(warning));
  for (const Json& notice : cluster["notices"]) text += fmt::format("  Note: {}\n", text_cell(notice));
  return text;
}

std::string describe_controller(const Json& status) {
  if (const Json& controller = status["controller"]; !controller.is_null()) {
    return fmt::format("Its controller is process {} on {}.\n", text_cell(controller["pid"]),
                       text_cell(controller["host"]));
  }
  const auto all_use = [&](const char* driver) {
    return std::ranges::all_of(status["clusters"], [&](const Json& cluster) {
      return cluster["controller"] == driver && cluster["ssh"].is_null();
    });
  };
  if (all_use(spec::driver::kJob))
    return fmt::format("Small jobs make its passes. To make one now, type: trawl advance {}\n",
                       text_cell(status["id"]));
  if (all_use(spec::driver::kNone)) return "It moves on only when 'trawl advance' is run.\n";
  return fmt::format("No controller is running, so nothing here will move on. Type: trawl resume {}\n",
                     text_cell(status["id"]));
}

}  // namespace

std::int64_t finished_trials(const Json& stage) {
  const Json& counts = stage["trial_states"];
  return stage["trials"].get<std::int64_t>() - counts.value(trial_state::kPending, 0) -
         counts.value(trial_state::kRunning, 0);
}

std::string describe_stage_result(const Json& stage) {
  if (stage["winners"].empty()) return text_cell(stage["note"]);
  const Json& winner = stage["winners"][0];
  std::string text = configuration_cell(winner["gpu"], winner["chosen"]);
  if (!winner["samples_per_s"].is_null())
    text += fmt::format(": {} samples/s", figure_cell(winner["samples_per_s"]));
  if (winner["ties"] > 0) text += ", tied with " + counted(winner["ties"], "other");
  if (stage["recommended"].size() > 1)
    text += fmt::format("; {} is close", text_cell(stage["recommended"][1]));
  return stage["note"].is_null() ? text : fmt::format("{} ({})", text, text_cell(stage["note"]));
}

std::string describe_warning(const Json& warning) {
  return fmt::format("Warning: in {} of stage {} ({}{}), {}", counted(warning["trials"], "trial"),
                     text_cell(warning["stage"]), warning["trials"] > 1 ? "first " : "",
                     store::short_id(warning["trial_id"]), text_cell(warning["message"]));
}

std::string describe_status(const Json& status, double now) {
  std::string text = fmt::format("Sweep {} ({}): {}, submitted {} ago\n", text_cell(status["name"]),
                                 text_cell(status["id"]), text_cell(status["state"]),
                                 format_duration(std::max(0.0, now - status["submitted"].get<double>())));
  if (!status["imported_from"].is_null())
    text +=
        fmt::format("It was imported from {}, and can only be read.\n", text_cell(status["imported_from"]));
  if (status["state"] == store::sweep_state::kRunning) text += describe_controller(status);
  for (const Json& cluster : status["clusters"])
    text += describe_cluster(cluster, status["imported_from"].is_null(), now);
  return text;
}

}  // namespace trawl::output
