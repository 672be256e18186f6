#include "orchestrator/analysis/results/status.h"

#include <climits>

#include "common/trial/flags.h"
#include "orchestrator/remote/mirror.h"
#include "orchestrator/store/imported.h"

namespace trawl::analysis {
namespace {

namespace sweep_state = store::sweep_state;

std::string stage_state(const store::Row& row, const store::Row& cluster) {
  const bool cluster_is_running = cluster["finished"].is_null();
  if (row["decision"].is_null() && cluster["state"] == store::kUnfinishedImport)
    return store::kUnfinishedImport;
  if (row["opened"].is_null()) return cluster_is_running ? "waiting" : "not run";
  if (row["decision"].is_null()) return cluster_is_running ? sweep_state::kRunning : sweep_state::kCancelled;
  if (row["decision"]["skipped"] == true) return "skipped";
  return row["decision"]["winners"].empty() ? sweep_state::kFailed : sweep_state::kDone;
}

Json stage_status(const store::Database& database, const store::ClusterKey& key, const store::Row& row,
                  const store::Row& cluster, const spec::Stage& stage) {
  const auto decision = store::field<store::StageDecided>(row, "decision").value_or(store::StageDecided{});
  const auto counts = store::count_trials(database, key, row["stage"]);
  std::int64_t trials = 0;
  for (const auto& [state, count] : counts) trials += count;
  Json winners = Json::array();
  for (const store::Winner& winner : decision.winners) {
    // What it hands on is not what it ran with, where the stage fixes a value for itself.
    Settings chosen = winner.chosen;
    for (const auto& [name, value] : stage.fixed.items()) {
      if (!is_one_of(name, stage.space.names())) chosen.erase(name);
    }
    winners.push_back({{"gpu", winner.gpu},
                       {"trial_id", winner.trial},
                       {"chosen", chosen},
                       {"samples_per_s", winner.samples_per_s ? Json(*winner.samples_per_s) : Json()},
                       {"ties", winner.ties}});
  }
  return {{"name", row["name"]},
          {"mode", row["mode"]},
          {"state", stage_state(row, cluster)},
          {"gpus", row["gpus"].is_null() ? Json::array() : row["gpus"]},
          {"trials", trials},
          {"trial_states", counts},
          {"winners", winners},
          {"recommended", decision.recommended},
          {"note", decision.note.empty() ? Json() : Json(decision.note)}};
}

store::Rows jobs_with_reasons(const store::Database& database, const store::ClusterKey& key,
                              const spec::Site& site, const spec::Sweep& sweep) {
  store::Rows jobs = store::list_jobs(database, key);
  const auto sent = std::ranges::count_if(
      jobs, [](const Json& job) { return job["state"] == "queued" || job["state"] == "running"; });
  const bool is_capped =
      sent >= std::min(sweep.max_jobs.value_or(INT_MAX), site.max_jobs.value_or(INT_MAX)) ||
      std::ranges::any_of(site.partitions,
                          [&](const auto& rule) { return rule.max_jobs && sent >= *rule.max_jobs; });
  for (auto& job : jobs) {
    if (is_capped && job["state"] == "unsent" && job["reason"].is_null())
      job["reason"] = "it waits for a place under max_jobs";
  }
  return jobs;
}

store::Rows placement_warnings(const store::Database& database, const store::ClusterKey& key) {
  static const std::map<std::string, std::string> meanings = {
      {trial_flag::kSharedGpu,
       "two ranks ran on one GPU; check how the program, or the site's launcher, picks each rank's device"},
      {trial_flag::kIdleGpu,
       "an allocated GPU was left idle; check that there is a rank for each GPU, and that it uses its own"},
      {trial_flag::kStraggler,
       "one rank was slower than the rest, and held them back; 'trawl export --table ranks' shows which"}};
  store::Rows warnings = store::list_badly_placed(database, key);
  for (auto& warning : warnings) {
    warning.erase("number");
    warning["message"] = meanings.at(warning["flag"]);
  }
  return warnings;
}

Json cluster_status(const store::Database& database, const store::SweepFolder& folder,
                    const spec::Sweep& sweep, const store::Row& row) {
  const spec::Site& site = sweep.clusters[row["position"]].site;
  const store::ClusterKey key{row["sweep_id"], row["cluster"]};
  const bool finished = store::is_finished(database, folder, key.cluster);
  const auto connection_error = finished ? std::nullopt : remote::read_connection_error(folder, key.cluster);
  Json stages = Json::array();
  Strings notices = store::list_notices(database, key);
  for (const auto& stage : store::list_stages(database, key)) {
    stages.push_back(stage_status(database, key, stage, row, sweep.stages.at(stage["stage"])));
    if (stage["decision"].is_null()) continue;
    for (const auto& remark : stage["decision"].value("remarks", Strings{})) {
      if (!is_one_of(remark, notices)) notices.push_back(remark);
    }
  }
  store::Rows failures = store::list_failures(database, key);
  for (auto& failure : failures) failure.erase("number");
  return {{"name", key.cluster},
          {"scheduler", row["scheduler"]},
          {"ssh", site.is_remote() ? Json(site.ssh) : Json()},
          {"controller", site.controller},
          {"state", finished ? row["state"] : Json(sweep_state::kRunning)},
          {"needs_login", connection_error && connection_error->needs_login},
          {"message", !finished || row["state"] == sweep_state::kDone ? Json() : row["message"]},
          {"finished", row["finished"]},
          {"trouble", connection_error ? Json(connection_error->message) : row["trouble"]},
          {"trouble_since", connection_error ? Json(connection_error->since) : row["trouble_since"]},
          {"stages", stages},
          {"retry_pending", !finished && !row["finished"].is_null()},
          {"jobs", jobs_with_reasons(database, key, site, sweep)},
          {"running", store::list_running_trials(database, key)},
          {"failures", failures},
          {"warnings", placement_warnings(database, key)},
          {"notices", notices}};
}

std::string overall_state(const Json& clusters) {
  for (const char* state : {sweep_state::kRunning, sweep_state::kPaused, store::kUnfinishedImport,
                            sweep_state::kCancelled, sweep_state::kFailed}) {
    if (std::ranges::any_of(clusters, [&](const Json& cluster) { return cluster["state"] == state; }))
      return state;
  }
  return sweep_state::kDone;
}

}  // namespace

Json sweep_status(const store::Database& database, const store::SweepFolder& folder, const spec::Sweep& sweep,
                  const std::optional<ProcessIdentity>& controller) {
  Json clusters = Json::array();
  for (const auto& row : store::list_clusters(database, sweep.id))
    clusters.push_back(cluster_status(database, folder, sweep, row));
  return {{"id", sweep.id},
          {"name", sweep.name},
          {"file", sweep.file},
          {"submitted", sweep.submitted},
          {"imported_from", sweep.imported_from ? Json(*sweep.imported_from) : Json()},
          {"state", overall_state(clusters)},
          {"controller", controller ? Json{{"host", controller->host}, {"pid", controller->pid}} : Json()},
          {"clusters", clusters}};
}

Json list_of_sweeps(const store::Store& store, const store::Database& database) {
  Json sweeps = Json::array();
  for (const std::string& id : store::list_sweeps(database)) {
    // Its results outlive its folder, but it can no longer be opened.
    const store::SweepFolder folder = store.sweep(id);
    if (!fs::exists(folder.spec_file())) continue;
    Json row = sweep_status(database, folder, folder.read_spec(), std::nullopt);
    std::int64_t trials = 0;
    for (Json& cluster : row["clusters"]) {
      for (const Json& stage : cluster["stages"]) trials += stage["trials"].get<std::int64_t>();
      cluster = Json(cluster["name"]);
    }
    row["trials"] = trials;
    row.erase("controller");
    sweeps.push_back(std::move(row));
  }
  return sweeps;
}

}  // namespace trawl::analysis
