#include "orchestrator/plan/waits.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "common/text/units.h"

namespace trawl::plan {
namespace {

using store::Wait;
using store::Waits;

// The limits by which sites commonly sort jobs into queues.
constexpr std::array kWalltimeClassLimits = {kHour, 3 * kHour, 12 * kHour, kDay, 3 * kDay};
// The size classes of jobs on several nodes start after this.
constexpr int kOneNodeClasses = 32;
constexpr int kEnoughPreemptions = 3;

// 1, 2, 3-4, 5-8 and so on are 1, 2, 3, 4.
int doubling_class(int count) { return count < 1 ? 0 : 1 + static_cast<int>(std::bit_width(count - 1U)); }

std::string name_doubling_class(int number, std::string_view noun) {
  const std::int64_t most = std::int64_t{1} << (number - 1);
  return most <= 2 ? counted(most, noun) : fmt::format("{}-{} {}s", most / 2 + 1, most, noun);
}

ExpectedWait summarise_alike(const Waits& alike, const Wait& job) {
  ExpectedWait expected{wait_quantile(alike, 0.5), wait_quantile(alike, 0.9), alike.size()};
  expected.same_size = expected.same_walltime = !alike.empty();
  for (const Wait& wait : alike) {
    if (!is_one_of(wait.source, expected.sources)) expected.sources.push_back(wait.source);
    if (size_class(wait) != size_class(job)) expected.same_size = false;
    if (walltime_class(wait) != walltime_class(job)) expected.same_walltime = false;
  }
  std::ranges::sort(expected.sources);
  return expected;
}

}  // namespace

WaitQuantile wait_quantile(const Waits& waits, double share) {
  constexpr double kRounding = 1e-9;
  // Of two at the same time, the one that did not start was still waiting when the other did.
  std::vector<std::pair<double, bool>> ends;
  for (const Wait& wait : waits) ends.emplace_back(wait.seconds, !wait.started);
  std::ranges::sort(ends);
  double still_waiting = 1;
  auto at_risk = static_cast<double>(ends.size());
  for (const auto& [seconds, never_started] : ends) {
    if (!never_started) still_waiting *= 1 - 1 / at_risk;
    if (still_waiting <= 1 - share + kRounding) return {seconds};
    --at_risk;
  }
  return {ends.empty() ? 0 : ends.back().first, true};
}

int size_class(const Wait& job) {
  return job.nodes > 1 ? kOneNodeClasses + doubling_class(job.nodes) : doubling_class(job.gpu_count);
}

int walltime_class(const Wait& job) {
  return static_cast<int>(std::ranges::lower_bound(kWalltimeClassLimits, job.walltime_s.value_or(HUGE_VAL)) -
                          kWalltimeClassLimits.begin());
}

std::string name_size_class(int size) {
  if (size > kOneNodeClasses) return name_doubling_class(size - kOneNodeClasses, "node");
  return size == 0 ? "1 node" : name_doubling_class(size, "GPU");
}

std::string name_walltime_class(int walltime) {
  return walltime < std::ssize(kWalltimeClassLimits)
             ? "up to " + format_duration(kWalltimeClassLimits.at(walltime))
             : "over " + format_duration(kWalltimeClassLimits.back());
}

WaitGroup wait_group(const Wait& wait) {
  return {wait.cluster, wait.gpu, size_class(wait), walltime_class(wait), wait.partition, wait.source};
}

ExpectedWait expect_wait(const Waits& waits, const Wait& job) {
  std::map<std::tuple<int, int, bool>, Waits> by_distance;
  Waits estimates;
  for (const Wait& wait : waits) {
    if (wait.cluster != job.cluster || wait.gpu != job.gpu) continue;
    const int size = std::abs(size_class(wait) - size_class(job));
    const int walltime = std::abs(walltime_class(wait) - walltime_class(job));
    if (wait.source != store::wait_source::kEstimate) {
      by_distance[{size, walltime, wait.partition != job.partition}].push_back(wait);
    } else if (size == 0) {
      estimates.push_back(wait);
    }
  }
  Waits alike;
  if (!by_distance.empty()) {
    // Only partitions are pooled. Short jobs are so many that they would drown the long ones, and likewise
    // small.
    const auto& [size, walltime, is_elsewhere] = by_distance.begin()->first;
    alike = by_distance.begin()->second;
    if (Waits& elsewhere = by_distance[{size, walltime, true}]; !is_elsewhere) {
      std::ranges::sort(elsewhere, {}, &Wait::eligible);
      for (; alike.size() < kEnoughWaits && !elsewhere.empty(); elsewhere.pop_back())
        alike.push_back(elsewhere.back());
    }
  }
  const ExpectedWait expected = summarise_alike(alike, job);
  return expected.is_sound() || estimates.empty() ? expected : summarise_alike(estimates, job);
}

double preemption_rate(const Waits& waits, const Wait& job) {
  int preemptions = 0;
  double seconds_run = 0;
  for (const Wait& wait : waits) {
    if (wait.cluster != job.cluster || wait.partition != job.partition || !wait.run_s) continue;
    seconds_run += *wait.run_s;
    if (wait.preempted) ++preemptions;
  }
  return preemptions >= kEnoughPreemptions && seconds_run > 0 ? preemptions / seconds_run : 0;
}

}  // namespace trawl::plan
