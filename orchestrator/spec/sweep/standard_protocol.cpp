#include "orchestrator/spec/sweep/standard_protocol.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

std::string standard_protocol(const std::vector<Cluster>& clusters) {
  // More workers than CPUs can pay when they wait for storage.
  std::vector<std::int64_t> workers;
  for (std::int64_t count = 1; count <= 2 * largest(clusters, kCpus, 1); count *= 2) workers.push_back(count);

  // A gain over a CPU says nothing to someone who trains on a GPU, so the baseline has one if it can.
  std::set<std::string> starting_gpus;
  for (const Cluster& cluster : clusters)
    starting_gpus.insert(named_gpus(cluster.site, {cluster.starting_gpu, kAllGpus, "cpu"})[0]);

  // A user's program builds its model in every mode, and may insist on a GPU for that.
  const bool loads_beside_gpu =
      std::ranges::any_of(clusters, [](const Cluster& cluster) { return !cluster.workload.is_builtin(); });
  const std::string gpus = fmt::format("    gpus: [{}]\n", fmt::join(starting_gpus, ", "));
  return fmt::format(
      "stages:\n"
      "  - name: start\n    baseline: true\n{}"
      "  - name: data\n    mode: noop\n{}    sweep: {{num_workers: [{}]}}\n"
      "  - name: gpus\n    gpus: [cpu, all]\n"
      "  - name: tune\n    gpus: recommended\n    sweep: {{{}}}\n",
      gpus, loads_beside_gpu ? gpus : "", fmt::join(workers, ", "), batches_to_try(clusters));
}

}  // namespace trawl::spec
