#include "worker/runner/ranks/binding.h"

#include <fmt/format.h>

#include <fstream>

#include "common/os/processes.h"

namespace trawl::runner {
namespace {

// The lowest of the hardware threads that share its core.
int core_of(int cpu) {
  int first = cpu;
  std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >> first;
  return first;
}

// Each rank in turn takes from its own entry what no earlier one has. It ends at the first that finds too
// few.
std::vector<std::vector<int>> shares_by_map(const RankOrder& order, std::vector<int> unused) {
  std::vector<std::vector<int>> shares;
  for (std::vector<int> near : order.near_cpus) {
    std::erase_if(near, [&](int cpu) { return !is_one_of(cpu, unused); });
    if (std::ssize(near) < order.launch.cpus) break;
    near.resize(order.launch.cpus);
    std::erase_if(unused, [&](int cpu) { return is_one_of(cpu, near); });
    shares.push_back(near);
  }
  return shares;
}

}  // namespace

Binding bind_rank(const RankOrder& order) {
  std::vector<int> allowed = allowed_cpus();
  const auto wanted = static_cast<std::size_t>(order.launch.cpus);
  if (const auto shares = shares_by_map(order, allowed); std::ssize(shares) == order.local_ranks)
    return {shares[order.local_rank]};

  const std::size_t needed = wanted * order.slots;
  // Linux numbers the first thread of every core before any second one.
  allowed.resize(std::min(allowed.size(), needed));
  std::ranges::stable_sort(allowed, {}, core_of);
  Binding binding{.has_fewer_cpus = allowed.size() < needed};
  const std::size_t share = std::clamp<std::size_t>(allowed.size() / order.slots, 1, wanted);
  for (std::size_t i = 0; i < share; ++i)
    binding.cpus.push_back(allowed[(order.slot * share + i) % allowed.size()]);
  return binding;
}

}  // namespace trawl::runner
