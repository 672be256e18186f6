#include "orchestrator/spec/sweep/standard_protocol.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>
#include <set>

#include "common/builtin/workload.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/sweep/own_program.h"

namespace trawl::spec {
namespace {

std::int64_t largest(const std::vector<Cluster>& clusters, const std::string& setting,
                     std::int64_t otherwise) {
  std::int64_t most = 0;
  for (const Cluster& cluster : clusters) {
    const Json value = starting_settings(cluster, "").value(setting, Json());
    most = std::max(most, value.is_number_integer() ? value.get<std::int64_t>() : otherwise);
  }
  return std::max<std::int64_t>(most, 1);
}

bool keeps_own_value(const Cluster& cluster, const std::string& name) {
  return !asks_for_parameter(cluster, {}, name) && !cluster.settings.contains(name);
}

std::string batches_to_try(const std::vector<Cluster>& clusters) {
  if (std::ranges::all_of(clusters, [](const Cluster& cluster) {
        return is_attached_to(cluster.workload) && keeps_own_value(cluster, kBatchSize);
      }))
    return "batch_scale: [0.5, 1, 2, 4]";
  const std::int64_t batch = largest(clusters, kBatchSize, builtin::kBatchSize.standard);
  const std::set<std::int64_t> batches = {std::max<std::int64_t>(1, batch / 2), batch, 2 * batch, 4 * batch};
  return fmt::format("batch_size: [{}]", fmt::join(batches, ", "));
}

// In powers of two.
std::string counts_up_to(std::int64_t most) {
  std::vector<std::int64_t> counts;
  for (std::int64_t count = 1; count <= most; count *= 2) counts.push_back(count);
  return fmt::format("[{}]", fmt::join(counts, ", "));
}

// 1 where asking for fewer would save nothing.
int fewest_starting_cpus(const std::vector<Cluster>& clusters) {
  int fewest = INT_MAX;
  for (const Cluster& cluster : clusters) {
    const Site& site = cluster.site;
    if (site.is_local() || site.whole_node || site.divides_cpus || is_one_of("cpus", site.omit)) return 1;
    for (const auto& gpu : named_gpus(site, {kAllGpus}))
      fewest = std::min(fewest, resources_in(starting_settings(cluster, gpu), gpu).cpus);
  }
  return fewest == INT_MAX ? 1 : fewest;
}

std::string ladder_rungs(const std::vector<Cluster>& clusters, const std::string& workers) {
  static const std::vector<std::pair<std::string, std::string>> switches = {
      {kPrecision, "[tf32, bf16, fp16]"},     {"channels_last", "[true]"},
      {"fused_optimizer", "[true]"},          {"cudnn_benchmark", "[true]"},
      {"compile", "[true, reduce-overhead]"}, {kMicroBatchScale, "[2, 4]"}};
  std::string rungs = fmt::format("      num_workers: {}\n", workers);
  for (const auto& [name, values] : switches) {
    // One that the user sets, or that the program takes itself, is left as it is.
    const auto is_free = [&, name = name](const Cluster& cluster) {
      return is_attached_to(cluster.workload) && keeps_own_value(cluster, name);
    };
    if (std::ranges::all_of(clusters, is_free)) rungs += fmt::format("      {}: {}\n", name, values);
  }
  if (const int cpus = fewest_starting_cpus(clusters); cpus > 1)
    rungs += fmt::format("      {}: {}\n", kCpus, counts_up_to(cpus - 1));
  return rungs;
}

}  // namespace

void add_starting_values(std::vector<Cluster>& clusters) {
  for (Cluster& cluster : clusters) {
    cluster.fits_protocol = true;
    for (const auto& parameter : {builtin::kBatchSize, builtin::kNumWorkers}) {
      const std::string name(parameter.name);
      (keeps_own_value(cluster, name) ? cluster.default_params : cluster.settings)
          .emplace(name, parameter.standard);
    }
  }
}

std::string standard_protocol(const std::vector<Cluster>& clusters, bool has_own_choices) {
  // More workers than CPUs can pay when they wait for storage.
  const std::string workers = counts_up_to(2 * largest(clusters, kCpus, 1));

  // A gain over a CPU says nothing to someone who trains on a GPU, so the baseline has one if it can.
  std::set<std::string> starting_gpus;
  for (const Cluster& cluster : clusters)
    starting_gpus.insert(named_gpus(cluster.site, {cluster.starting_gpu, kAllGpus, "cpu"})[0]);

  // A user's program builds its model in every mode, and may insist on a GPU for that. On a cluster, a job
  // without one would be another wait.
  const bool loads_beside_gpu = std::ranges::any_of(clusters, [](const Cluster& cluster) {
    return !cluster.workload.is_builtin() || !cluster.site.is_local();
  });
  const std::string gpus = fmt::format("    gpus: [{}]\n", fmt::join(starting_gpus, ", "));
  std::string stages = "stages:\n  - name: start\n    baseline: true\n" + gpus;
  stages +=
      fmt::format("  - name: data\n    mode: noop\n    hand_on: false\n{}    sweep: {{num_workers: {}}}\n",
                  loads_beside_gpu ? gpus : "", workers);
  if (has_own_choices) stages += "  - name: choices\n" + gpus;
  stages += "  - name: gpus\n    gpus: [cpu, all]\n    search: ladder\n    sweep:\n" +
            ladder_rungs(clusters, workers);
  stages += fmt::format("  - name: tune\n    gpus: recommended\n    hand_on: false\n    sweep: {{{}}}\n",
                        batches_to_try(clusters));
  stages += fmt::format(
      "  - name: sharing\n    gpus: recommended\n    hand_on: false\n    sweep: {{{}: [1, 2, 4]}}\n",
      kRunsPerGpu);
  if (std::ranges::all_of(clusters, [](const Cluster& cluster) { return is_attached_to(cluster.workload); }))
    stages += "  - name: lines\n    gpus: recommended\n    profile: lines\n";
  return stages;
}

void add_confirmation(std::vector<Stage>& stages) {
  const auto baseline = std::ranges::find_if(stages, &Stage::baseline);
  if (baseline == stages.end() || baseline->space.size() > 1 || baseline->mode == Mode::kAllreduce) return;
  const auto last =
      std::find_if(stages.rbegin(), std::make_reverse_iterator(baseline + 1),
                   [&](const Stage& stage) { return stage.hands_on() && stage.mode == baseline->mode; });
  if (last.base() == baseline + 1 || !last->objective.seeks_speed()) return;
  const bool is_taken = std::ranges::count(stages, "confirm", &Stage::name) > 0;
  Stage confirm{.name = is_taken ? "confirm (added)" : "confirm",
                .mode = last->mode,
                .objective = last->objective,
                .measure = last->measure,
                .tolerance = last->tolerance,
                .max_wait = last->max_wait,
                .cache = last->cache,
                .confirms = true};
  stages.push_back(std::move(confirm));
}

}  // namespace trawl::spec
