#include "orchestrator/publish/wandb.h"

#include <fmt/format.h>

#include "orchestrator/publish/names.h"
#include "orchestrator/publish/wandb_report.h"

namespace trawl::publish {
namespace {

constexpr std::size_t kLongestWandbTitle = 128;
constexpr std::size_t kLongestWandbLabel = 64;
// The name of a run that was deleted can never be used again, so a run has several to choose from.
constexpr int kMostWandbNames = 20;
// In the summary, which goes with the last of a run.
constexpr const char* kDigestEntry = "trawl_digest";

Json wandb_config(const Run& run) {
  Json values = run.fields;
  values.update(run.details);
  values.update({{"params", section(run.settings)},
                 {"resources", section(run.settings, kResourcePrefix)},
                 {"env", section(run.settings, kEnvPrefix)},
                 {"trawl", {{"trial", run.key}, {"result", run.result}}}});
  Json config;
  for (const auto& [name, value] : values.items()) {
    if (!value.empty()) config[name] = {{"value", value}};
  }
  return config;
}

// A row for each reading, and a last one with the figures.
std::vector<Json> wandb_history(const Run& run) {
  std::vector<Json> rows;
  const auto add = [&](Json row, double seconds) {
    row.update({{"_step", rows.size()}, {"_runtime", seconds}, {"_timestamp", run.started + seconds}});
    rows.push_back(std::move(row));
  };
  for (const Reading& reading : run.readings) add(reading.values, reading.seconds);
  add(run.figures, run.ended - run.started);
  return rows;
}

Json wandb_stream(const Run& run, std::int64_t rows_held) {
  const std::vector<Json> rows = wandb_history(run);
  Json summary = Json::object();
  for (const Json& row : rows) summary.update(row);
  summary.update(
      {{"_wandb", {{"runtime", std::llround(run.ended - run.started)}}}, {kDigestEntry, run.digest()}});
  Json files = {{"wandb-summary.json", {{"offset", 0}, {"content", Json::array({dump(summary)})}}}};
  Strings lines;
  for (std::int64_t row = rows_held; row < std::ssize(rows); ++row) lines.push_back(dump(rows[row]));
  if (!lines.empty()) files["wandb-history.jsonl"] = {{"offset", rows_held}, {"content", lines}};
  return {{"files", files}, {"complete", true}, {"exitcode", run.ending == Ending::kMeasured ? 0 : 1}};
}

// For what the service gives as JSON within a string.
Json parse_inner(const Json& run, const char* path) {
  return Json::parse(text_of(run, path), nullptr, false);
}

class Wandb : public Tracker {
 public:
  Wandb(const spec::Sweep& sweep, WandbApi api) : sweep_(sweep), api_(std::move(api)) {}

  void open() override {
    api_.settle_entity();
    api_.each_run({{"config.sweep_id", sweep_.id}}, [&](const Json& run) {
      const Json mark = part_of(parse_inner(run, "/config"), "/trawl/value");
      const std::string name = run.at("name"), trial = text_of(mark, "/trial");
      // A run of the user's own may have been given the configuration of one of ours.
      if (trial.empty() || !name.starts_with(trial + "-")) return;
      ids_[name] = run.at("id");
      held_[trial].push_back(
          {name, std::llround(to_number(text_of(mark, "/result")).value_or(0)),
           text_of(parse_inner(run, "/summaryMetrics"), fmt::format("/{}", kDigestEntry).c_str())});
    });
  }

  Copies copies_of(const Run& run) override {
    has_runs_ = true;
    return held_[run.key];
  }

  void remove(const Copy& copy) override { api_.delete_run(ids_.at(copy.handle), copy.handle); }

  void write(const Run& run, const Copy* begun) override {
    Json variables = {{"displayName", cut_to(run.name, kLongestWandbTitle)},
                      {"groupName", cut_to(run.field("sweep"), kLongestWandbTitle)},
                      {"jobType", cut_to(run.field("stage"), kLongestWandbLabel)},
                      {"commit", part_of(run.details, "/provenance/git_commit")},
                      {"host", part_of(run.details, "/provenance/host")},
                      {"config", dump(wandb_config(run))}};
    for (int choice = 0; choice < kMostWandbNames; ++choice) {
      const std::string name =
          begun != nullptr && choice == 0
              ? begun->handle
              : fmt::format("{}-{}", run.key, digest_of(fmt::format("{} {}", run.result, choice)));
      variables["name"] = name;
      if (const auto rows_held = api_.upsert_run(variables))
        return api_.stream(name, wandb_stream(run, *rows_held));
    }
    throw Failure(fmt::format("the run of trial {} has been deleted {} times; name another --project",
                              run.key, kMostWandbNames));
  }

  Links finish() override {
    // The project exists once it has a run.
    if (!has_runs_) return {api_.project_page()};
    const std::string id = api_.ensure_report(
        {{"name", "trawl-" + plain_name(sweep_.id)},
         {"displayName", cut_to("Throughput by GPU type and cluster: " + sweep_.name, kLongestWandbTitle)},
         {"description", fmt::format("Made by trawl for sweep {}.", sweep_.id)},
         {"spec", dump(wandb_report(sweep_))}});
    // Only the id counts in a report's address, and it goes without its padding.
    return {api_.project_page(), fmt::format("{}/reports/Throughput--{}", api_.project_page(),
                                             http::percent_encoded(split(id, '=')[0]))};
  }

 private:
  const spec::Sweep& sweep_;
  WandbApi api_;
  std::map<std::string, Copies> held_;
  // The service's ids, by the runs' names.
  std::map<std::string, std::string> ids_;
  bool has_runs_ = false;
};

}  // namespace

std::unique_ptr<Tracker> make_wandb(const spec::Sweep& sweep, WandbApi api) {
  return std::make_unique<Wandb>(sweep, std::move(api));
}

}  // namespace trawl::publish
