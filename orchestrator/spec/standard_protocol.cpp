#include "orchestrator/spec/standard_protocol.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "common/builtin_workload.h"
#include "orchestrator/spec/allocation.h"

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

}  // namespace

void add_starting_values(std::vector<Cluster>& clusters) {
  for (Cluster& cluster : clusters) {
    for (const auto& parameter : {builtin::kBatchSize, builtin::kNumWorkers}) {
      cluster.settings.emplace(std::string(parameter.name), parameter.standard);
    }
  }
}

std::string standard_protocol(const std::vector<Cluster>& clusters) {
  // More workers than CPUs can pay when they wait for storage.
  std::vector<std::int64_t> workers;
  for (std::int64_t count = 1; count <= 2 * largest(clusters, kCpus, 1); count *= 2) workers.push_back(count);

  const std::int64_t batch = largest(clusters, "batch_size", builtin::kBatchSize.standard);
  const std::set<std::int64_t> batches = {std::max<std::int64_t>(1, batch / 2), batch, 2 * batch, 4 * batch};

  // A gain over a CPU says nothing to someone who trains on a GPU, so the baseline has one if it can.
  std::set<std::string> starting_gpus;
  for (const Cluster& cluster : clusters)
    starting_gpus.insert(named_gpus(cluster.site, {kAllGpus, "cpu"})[0]);

  return fmt::format(
      "stages:\n"
      "  - name: start\n    baseline: true\n    gpus: [{}]\n"
      "  - name: data\n    mode: noop\n    sweep: {{num_workers: [{}]}}\n"
      "  - name: gpus\n    gpus: [cpu, all]\n"
      "  - name: tune\n    gpus: recommended\n    sweep: {{batch_size: [{}]}}\n",
      fmt::join(starting_gpus, ", "), fmt::join(workers, ", "), fmt::join(batches, ", "));
}

}  // namespace trawl::spec
