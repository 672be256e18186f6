#include "orchestrator/plan/estimate.h"

#include <cmath>

#include "common/error.h"
#include "common/protocol.h"
#include "common/text/units.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/sweep/configurations.h"

namespace trawl::plan {
namespace {

constexpr std::size_t kMostRecommended = 2;
// Each trial is stored with all of its settings.
constexpr double kMostBytesOfSettings = 0x1p31;

// `candidates` are the types that `recommended` might come to mean. The costliest of them are assumed.
Strings costliest_gpus(const spec::Stage& stage, const spec::Site& site, Strings candidates) {
  Strings gpus = named_gpus(site, stage.gpus);
  if (!stage.gpus.empty() && !is_one_of(spec::kRecommendedGpus, stage.gpus)) return gpus;
  std::erase_if(candidates, [&](const std::string& gpu) { return is_one_of(gpu, gpus); });
  std::map<std::string, std::pair<std::int64_t, bool>> costs;
  for (const auto& gpu : candidates)
    costs[gpu] = {spec::count_configurations(stage, gpu), gpu != protocol::kNoGpu};
  std::ranges::stable_sort(candidates, std::greater(), [&](const std::string& gpu) { return costs.at(gpu); });
  candidates.resize(
      std::min(candidates.size(), stage.informs_only || stage.names_slow_lines() ? 1 : kMostRecommended));
  gpus.insert(gpus.end(), candidates.begin(), candidates.end());
  return gpus;
}

// The largest is assumed to win.
void hand_on_shape(const spec::Stage& stage, spec::Cluster& cluster) {
  if (!stage.hands_on() || stage.hands_on_only_env()) return;
  for (const auto& name : kShapeSettings) {
    if (is_one_of(name, stage.space.names()))
      cluster.settings[name] = std::ranges::max(spec::values_in_stage(stage, Settings::object(), name));
  }
}

void add_cluster(const spec::Sweep& sweep, spec::Cluster cluster, std::vector<StageEstimate>& estimates) {
  Strings candidates = {protocol::kNoGpu};
  for (std::size_t i = 0; i < sweep.stages.size(); ++i) {
    const spec::Stage& whole = sweep.stages[i];
    Strings gpus = costliest_gpus(whole, cluster.site, candidates);
    // The start and the winner may be on one type or on two.
    if (whole.confirms) gpus.resize(2, gpus.at(0));
    for (const auto& gpu : gpus) {
      const spec::Stage stage = stage_on(whole, cluster.site, gpu);
      Settings settings = spec::starting_settings(cluster, gpu);
      settings.update(stage.fixed);
      const std::int64_t configurations = spec::count_configurations(stage, gpu);
      const std::int64_t trials = configurations * stage.repeats;
      const std::int64_t runs = trials + runs_to_remeasure(stage, trials);
      estimates[i].runs += runs;
      const double seconds =
          static_cast<double>(runs) * std::min(stage.measure.max_time, trial_timeout(stage, settings));
      estimates[i].trials += trials;
      estimates[i].seconds += seconds;
      std::map<Resources, double> seconds_by_job;
      const std::vector<Resources> shapes = spec::needs_by_shape(cluster, stage, gpu);
      for (const Resources& shape : shapes) {
        if (spec::too_many_gpus(cluster.site, gpu, shape)) continue;
        seconds_by_job[spec::job_shape(cluster.site, gpu, shape)] +=
            seconds / static_cast<double>(shapes.size());
      }
      std::int64_t jobs = 0;
      for (const auto& [shape, part] : seconds_by_job) {
        jobs += std::max<std::int64_t>(1, std::llround(std::ceil(part / settings.value(kTime, HUGE_VAL))));
        estimates[i].gpu_seconds += part * shape.gpus();
        estimates[i].gpu_runs += static_cast<double>(runs) * part / seconds * shape.gpus();
      }
      estimates[i].jobs += std::min(trials, jobs);
    }
    const spec::Stage& stage = whole;
    hand_on_shape(stage, cluster);
    const Strings named = named_gpus(cluster.site, stage.gpus);
    if (!stage.hands_on() || named.empty()) continue;
    const bool keeps_earlier =
        is_one_of(spec::kRecommendedGpus, stage.gpus) || (named.size() == 1 && candidates.size() > 1);
    if (!keeps_earlier) candidates.clear();
    std::ranges::copy_if(named, std::back_inserter(candidates),
                         [&](const std::string& gpu) { return !is_one_of(gpu, candidates); });
  }
}

// Of its largest trial, apart from what earlier stages hand on.
double bytes_of_settings(const spec::Sweep& sweep, const spec::Stage& stage) {
  std::size_t bytes = 0;
  for (const auto& cluster : sweep.clusters) bytes = std::max(bytes, dump(cluster.settings).size());
  for (const Axis& axis : stage.space.axes) {
    std::size_t longest = 0;
    for (const Json& row : axis.rows) longest = std::max(longest, dump(row).size());
    bytes += join(axis.names).size() + longest;
  }
  return static_cast<double>(bytes + dump(stage.fixed).size());
}

}  // namespace

std::vector<StageEstimate> estimate_stages(const spec::Sweep& sweep) {
  std::vector<StageEstimate> estimates(sweep.stages.size());
  for (const auto& cluster : sweep.clusters) add_cluster(sweep, cluster, estimates);
  double trials = 0;
  double bytes = 0;
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    trials += static_cast<double>(estimates[i].trials);
    bytes += static_cast<double>(estimates[i].trials) * bytes_of_settings(sweep, sweep.stages[i]);
  }
  if (trials > spec::kMostTrials) {
    throw BadInput(fmt::format(
        "{}: with its GPU types, clusters and repeats the sweep has up to {} trials, above the limit of {}; "
        "shrink it, or use 'search: random'",
        sweep.file, format_figure(trials), format_figure(spec::kMostTrials)));
  }
  if (bytes > kMostBytesOfSettings) {
    throw BadInput(fmt::format(
        "{}: the settings of its trials come to {}, above the limit of {}; keep long values in a file, and "
        "pass its path",
        sweep.file, format_bytes(std::llround(bytes)), format_bytes(std::llround(kMostBytesOfSettings))));
  }
  return estimates;
}

}  // namespace trawl::plan
