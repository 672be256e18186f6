#include "orchestrator/analysis/report/report.h"

#include "common/os/clock.h"
#include "orchestrator/analysis/advice/advice.h"
#include "orchestrator/analysis/report/report_trials.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/results/catalogue.h"
#include "orchestrator/analysis/results/scaling.h"
#include "orchestrator/store/report_queries.h"

namespace trawl::analysis {
namespace {

constexpr std::size_t kMostFailuresInReport = 10;
constexpr std::size_t kMostAllocationsInReport = 500;
constexpr std::size_t kMostSeriesInReport = 8;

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

Json clusters_for_report(const spec::Sweep& sweep, const SweepStatus& status) {
  Json clusters = Json::array();
  for (std::size_t i = 0; i < sweep.clusters.size(); ++i) {
    const ClusterStatus& cluster = status.clusters.at(i);
    auto failures = cluster.failures;
    failures.resize(std::min(failures.size(), kMostFailuresInReport));
    clusters.push_back({{"name", cluster.name},
                        {"scheduler", cluster.scheduler},
                        {"state", cluster.state},
                        {"message", json_or_null(cluster.message)},
                        {"trouble", json_or_null(cluster.trouble)},
                        {"stages", cluster.stages},
                        {"failures", failures},
                        {"causes", cluster.failures.size()},
                        {"notices", cluster.notices},
                        {"command", sweep.clusters[i].workload.command},
                        {"builtin", sweep.clusters[i].workload.builtin}});
  }
  return clusters;
}

Json winner_for_report(const std::string& cluster, const std::string& stage, const store::Winner& winner) {
  return {{"trial_id", winner.trial},
          {"cluster", cluster},
          {"stage", stage},
          {"gpu", winner.gpu},
          {"samples_per_s", json_or_null(value_of(winner.rate))},
          {"ci95", json_or_null(interval_of(winner.rate))},
          {"repeats", winner.repeats},
          {"ties", winner.ties}};
}

// These three add the trials that they name to `featured`.
Json best_for_report(const store::Database& database, const spec::Sweep& sweep, Strings& featured) {
  Json rows = Json::array();
  for (const Best& best : best_results(database, sweep)) {
    rows.emplace_back(winner_for_report(best.cluster, best.stage, best.winner))
        .update({{"mode", best.mode},
                 {"samples_per_s", json_or_null(value_of(best.rate))},
                 {"ci95", json_or_null(interval_of(best.rate))},
                 {"wait_s", json_or_null(best.wait_s)},
                 {"provisional", best.provisional},
                 {"objective",
                  {{"metric", best.objective.metric},
                   {"maximize", best.objective.maximize},
                   {"value", best.winner.figure}}}});
    featured.push_back(best.id);
  }
  return rows;
}

Json winners_for_report(const store::Database& database, const spec::Sweep& sweep, Strings& featured) {
  Json winners = Json::array();
  for (const spec::Cluster& cluster : sweep.clusters) {
    const auto stages = store::load_stages(database, {sweep.id, cluster.site.name});
    for (std::size_t i = 0; i < stages.size(); ++i) {
      for (const store::Winner& winner : stages[i].decision.value_or(store::StageDecided{}).winners) {
        winners.push_back(winner_for_report(cluster.site.name, sweep.stages[i].name, winner));
        featured.push_back(winner.trial);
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
Json scaling_for_report(std::vector<ScalingRow> rows, Strings& featured) {
  std::ranges::stable_sort(rows, std::greater(), &ScalingRow::samples_per_s);
  std::map<std::string, std::size_t> places;
  for (const ScalingRow& row : rows) places.emplace(row.series, places.size());
  std::erase_if(rows, [&](const ScalingRow& row) { return places.at(row.series) >= kMostSeriesInReport; });
  for (const ScalingRow& row : rows) featured.push_back(row.trial_id);
  return {{"count", places.size()}, {"rows", rows}};
}

Json allocations_for_report(const store::Database& database, const spec::Sweep& sweep, double now) {
  auto allocations = store::list_allocations(database, sweep.id);
  const std::size_t count = allocations.size();
  double gpu_seconds = 0;
  std::size_t with_gpus = 0;
  for (const store::Allocation& allocation : allocations) {
    const double ended = allocation.ended.value_or(now);
    const double started = allocation.started.value_or(ended);
    with_gpus += allocation.gpu_count > 0 && allocation.started ? 1 : 0;
    gpu_seconds += allocation.gpu_count * std::max(0.0, ended - started);
  }
  allocations.resize(std::min(count, kMostAllocationsInReport));
  for (store::Allocation& allocation : allocations)
    allocation.spans = store::list_stage_spans(database, allocation);
  return {{"count", count}, {"gpu_seconds", gpu_seconds}, {"with_gpus", with_gpus}, {"rows", allocations}};
}

}  // namespace

Json report_data(const store::Database& database, const spec::Sweep& sweep, const SweepStatus& status,
                 const store::Waits& waits) {
  const double now = wall_time();
  Strings featured;
  const Json best = best_for_report(database, sweep, featured);
  const Json winners = winners_for_report(database, sweep, featured);
  const Json scaled = scaling_for_report(
      sweeps_job_sizes(sweep) ? scaling(database, sweep, waits) : std::vector<ScalingRow>{}, featured);
  Json about = SweepHeading(status);
  about.update({{"trawl_version", sweep.trawl_version}, {"written", now}, {"written_by", TRAWL_VERSION}});

  Json flags = Json::object();
  for (const auto& [name, flag] : known_flags()) flags[name] = flag.explanation;
  return {{"sweep", about},
          {"flags", flags},
          {"measurements", known_measurements()},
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
