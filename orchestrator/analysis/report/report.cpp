#include "orchestrator/analysis/report/report.h"

#include "common/os/clock.h"
#include "orchestrator/analysis/advice/advice.h"
#include "orchestrator/analysis/report/report_trials.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/results/scaling.h"
#include "orchestrator/store/report_queries.h"

namespace trawl::analysis {
namespace {

constexpr std::size_t kMostFailuresInReport = 10;
constexpr std::size_t kMostAllocationsInReport = 500;
constexpr std::size_t kMostSeriesInReport = 8;

Json only_fields(const Json& object, const Strings& names) {
  Json kept = Json::object();
  for (const std::string& name : names) kept[name] = object.value(name, Json());
  return kept;
}

Json stages_for_report(const spec::Sweep& sweep) {
  Json stages = Json::array();
  for (const spec::Stage& stage : sweep.stages) {
    stages.push_back({{"name", stage.name},
                      {"mode", stage.mode},
                      {"baseline", stage.baseline},
                      {"profiled", !stage.profile.is_null()},
                      {"swept", stage.space.names()},
                      {"objective", stage.objective},
                      {"measure", stage.measure}});
  }
  return stages;
}

Json clusters_for_report(const spec::Sweep& sweep, const Json& status) {
  Json clusters = Json::array();
  for (std::size_t i = 0; i < sweep.clusters.size(); ++i) {
    Json cluster = only_fields(status["clusters"][i], {"name", "scheduler", "state", "message", "trouble",
                                                       "stages", "failures", "notices"});
    Json& failures = cluster["failures"];
    cluster["causes"] = failures.size();
    while (failures.size() > kMostFailuresInReport) failures.erase(failures.size() - 1);
    cluster["command"] = sweep.clusters[i].workload.command;
    cluster["builtin"] = sweep.clusters[i].workload.builtin;
    clusters.push_back(std::move(cluster));
  }
  return clusters;
}

Json winners_for_report(const store::Database& database, const spec::Sweep& sweep) {
  Json winners = Json::array();
  for (const spec::Cluster& cluster : sweep.clusters) {
    for (const store::Row& stage : store::list_stages(database, {sweep.id, cluster.site.name})) {
      if (stage["decision"].is_null()) continue;
      for (const Json& winner : stage["decision"]["winners"]) {
        Json shown = only_fields(winner, {"gpu", "samples_per_s", "ci_low", "ci_high", "repeats"});
        shown.update(
            {{"cluster", stage["cluster"]}, {"stage", stage["name"]}, {"trial_id", winner["trial"]}});
        winners.push_back(std::move(shown));
      }
    }
  }
  return winners;
}

// Looking for series reads every trial once more, which most sweeps can be spared.
bool sweeps_job_sizes(const spec::Sweep& sweep) {
  return std::ranges::any_of(sweep.stages, [](const spec::Stage& stage) {
    const Strings names = stage.space.names();
    return is_one_of(kNodes, names) || is_one_of(kGpusPerNode, names) || is_one_of(kRanksPerNode, names);
  });
}

// The rows of the series that reach the highest rates, and the `count` of all series.
Json scaling_for_report(const Json& rows) {
  std::vector<Json> by_rate = rows;
  std::ranges::stable_sort(by_rate, std::greater(),
                           [](const Json& row) { return row["samples_per_s"].get<double>(); });
  std::map<std::string, std::size_t> places;
  for (const Json& row : by_rate) places.emplace(row["series"], places.size());
  std::erase_if(by_rate, [&](const Json& row) { return places.at(row["series"]) >= kMostSeriesInReport; });
  return {{"count", places.size()}, {"rows", by_rate}};
}

Json allocations_for_report(const store::Database& database, const spec::Sweep& sweep, double now) {
  store::Rows allocations = store::list_allocations(database, sweep.id);
  const std::size_t count = allocations.size();
  double gpu_seconds = 0;
  for (const store::Row& allocation : allocations) {
    const double ended = store::field<double>(allocation, "ended").value_or(now);
    const double started = store::field<double>(allocation, "started").value_or(ended);
    gpu_seconds += allocation["gpu_count"].get<double>() * std::max(0.0, ended - started);
  }
  allocations.resize(std::min(count, kMostAllocationsInReport));
  for (store::Row& allocation : allocations)
    allocation["spans"] = store::list_stage_spans(database, allocation);
  return {{"count", count}, {"gpu_seconds", gpu_seconds}, {"rows", allocations}};
}

}  // namespace

Json report_data(const store::Database& database, const spec::Sweep& sweep, const Json& status,
                 const store::Waits& waits) {
  const double now = wall_time();
  Json best = Json::array();
  for (const Json& result : best_results(database, sweep)) {
    best.push_back(only_fields(result, {"trial_id", "cluster", "gpu", "stage", "mode", "samples_per_s",
                                        "ci95", "wait_s", "repeats", "ties", "objective", "provisional"}));
  }
  const Json winners = winners_for_report(database, sweep);
  const Json scaled =
      scaling_for_report(sweeps_job_sizes(sweep) ? scaling(database, sweep, waits) : Json::array());
  Strings featured;
  for (const Json* results : std::initializer_list<const Json*>{&best, &winners, &scaled["rows"]}) {
    for (const Json& result : *results) featured.push_back(result["trial_id"]);
  }
  Json about = only_fields(status, {"id", "name", "file", "submitted", "state"});
  about.update({{"trawl_version", sweep.trawl_version}, {"written", now}, {"written_by", TRAWL_VERSION}});
  write_field(about, "imported_from", sweep.imported_from);
  return {{"sweep", about},
          {"stages", stages_for_report(sweep)},
          {"clusters", clusters_for_report(sweep, status)},
          {"advice", advise(database, sweep, waits)},
          {"best", best},
          {"winners", winners},
          {"scaling", scaled},
          {"allocations", allocations_for_report(database, sweep, now)},
          {"trials", pack_trials(database, sweep, featured)}};
}

}  // namespace trawl::analysis
