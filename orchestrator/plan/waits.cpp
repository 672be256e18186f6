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

using WaitList = std::vector<const Wait*>;

// Kaplan-Meier. The chance that is left to jobs that never started is that of an infinite wait, and so is the
// share of `unseen` more jobs.
std::vector<WaitChance> wait_distribution(const WaitList& waits, int unseen = 0) {
  // Of two at the same time, the one that did not start was still waiting when the other did.
  std::vector<std::pair<double, bool>> ends;
  for (const Wait* wait : waits) ends.emplace_back(wait->seconds, !wait->started);
  std::ranges::sort(ends);
  std::vector<WaitChance> distribution;
  double still_waiting = 1;
  double at_risk = static_cast<double>(ends.size()) + unseen;
  for (const auto& [seconds, never_started] : ends) {
    if (!never_started) {
      distribution.push_back({seconds, still_waiting / at_risk});
      still_waiting -= distribution.back().chance;
    }
    --at_risk;
  }
  if (still_waiting > 0) distribution.push_back({HUGE_VAL, still_waiting});
  return distribution;
}

WaitQuantile quantile_of_list(const WaitList& waits, double share, int unseen = 0) {
  constexpr double kRounding = 1e-9;
  double started = 0;
  for (const auto& [seconds, chance] : wait_distribution(waits, unseen)) {
    started += chance;
    if (started >= share - kRounding && std::isfinite(seconds)) return {seconds};
  }
  return {waits.empty() ? 0 : std::ranges::max(waits, {}, &Wait::seconds)->seconds, true};
}

ExpectedWait summarise_alike(const WaitList& alike, const Wait& job) {
  ExpectedWait expected{quantile_of_list(alike, 0.5), quantile_of_list(alike, 0.9), alike.size()};
  expected.same_size = expected.same_walltime = !alike.empty();
  for (const Wait* wait : alike) {
    if (!is_one_of(wait->source, expected.sources)) expected.sources.push_back(wait->source);
    if (size_class(*wait) != size_class(job)) expected.same_size = false;
    if (walltime_class(*wait) != walltime_class(job)) expected.same_walltime = false;
  }
  std::ranges::sort(expected.sources);
  if (!alike.empty() && !expected.is_estimate()) expected.distribution = wait_distribution(alike);
  return expected;
}

// Jobs of one shape that became eligible within a minute are taken to be one user's. The later ones waited
// for the first as well, so only that is kept. Returns the latest first.
WaitList one_of_each_burst(WaitList waits) {
  std::ranges::stable_sort(waits, {},
                           [](const Wait* wait) { return std::pair(wait->eligible, wait->seconds); });
  WaitList kept;
  // By shape: when its latest burst began, and its place in `kept`.
  std::map<std::tuple<int, int, std::string_view>, std::pair<double, std::size_t>> bursts;
  for (const Wait* wait : waits) {
    const auto [burst, is_new] =
        bursts.try_emplace({size_class(*wait), walltime_class(*wait), wait->partition});
    auto& [began, place] = burst->second;
    if (is_new || wait->eligible - began >= kMinute) {
      began = wait->eligible;
      place = kept.size();
      kept.push_back(wait);
    } else if (!kept[place]->started && (wait->started || wait->seconds > kept[place]->seconds)) {
      kept[place] = wait;
    }
  }
  std::ranges::reverse(kept);
  return kept;
}

void fill_up(WaitList& waits, const WaitList& more, std::size_t wanted) {
  for (auto next = more.begin(); next != more.end() && waits.size() < wanted; ++next) waits.push_back(*next);
}

// The conformal rank, ceil(0.9 (n + 1)), bounds nine in ten only while the queue stays as it was. Real ones
// have surges that the last two weeks did not show, hence the margin; docs/internals/advice-method.md has
// what it covers.
std::optional<WaitQuantile> bound_of(const WaitList& pool, const WaitQuantile& own_p90) {
  constexpr std::size_t kFewest = 9;
  constexpr double kMargin = 1.5;
  if (pool.size() < kFewest) return std::nullopt;
  // Neighbours that start sooner must not hide what the class itself has shown.
  WaitQuantile bound = std::ranges::max(quantile_of_list(pool, 0.9, 1), own_p90, {}, &WaitQuantile::seconds);
  // A scheduler's cycle can take a minute.
  bound.seconds = std::max(kMinute, kMargin * bound.seconds);
  return bound;
}

ExpectedWait expect_from_history(const WaitList& history, const Wait& job) {
  std::map<std::tuple<int, int, bool>, WaitList> by_distance;
  for (const Wait* wait : one_of_each_burst(history)) {
    WaitList& group = by_distance[{std::abs(size_class(*wait) - size_class(job)),
                                   std::abs(walltime_class(*wait) - walltime_class(job)),
                                   wait->partition != job.partition}];
    if (group.size() < kWaitsForABound || group.front()->eligible - wait->eligible <= kUsualHistory)
      group.push_back(wait);
  }
  if (by_distance.empty()) return summarise_alike({}, job);

  // For the median only partitions are pooled. Short jobs are so many that they would drown the long ones,
  // and likewise small.
  const auto& [size, walltime, is_elsewhere] = by_distance.begin()->first;
  WaitList alike = by_distance.begin()->second, pool = alike;
  if (!is_elsewhere) fill_up(alike, by_distance[{size, walltime, true}], kEnoughWaits);
  for (const auto& [distance, group] : by_distance) {
    if (distance != by_distance.begin()->first) fill_up(pool, group, kWaitsForABound);
  }
  ExpectedWait expected = summarise_alike(alike, job);
  expected.bound = bound_of(pool, expected.p90);
  return expected;
}

// A dry run adds the whole partition's backlog to every GPU type, even an idle one. Only what an estimate has
// over the soonest of the other types there says something about its own.
double backlog_in(const Wait& estimate, const Waits& waits) {
  std::optional<double> soonest;
  for (const Wait& other : waits) {
    if (other.source == store::wait_source::kEstimate && other.cluster == estimate.cluster &&
        other.partition == estimate.partition && other.gpu != estimate.gpu)
      soonest = std::min(other.seconds, soonest.value_or(HUGE_VAL));
  }
  return soonest.value_or(0);
}

}  // namespace

WaitQuantile wait_quantile(const Waits& waits, double share) {
  WaitList list;
  for (const Wait& wait : waits) list.push_back(&wait);
  return quantile_of_list(list, share);
}

std::vector<double> walltime_class_limits() {
  std::vector<double> limits(kWalltimeClassLimits.begin(), kWalltimeClassLimits.end());
  limits.push_back(HUGE_VAL);
  return limits;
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
  constexpr double kFarAbove = 3;
  WaitList history, estimates;
  for (const Wait& wait : waits) {
    if (wait.cluster != job.cluster || wait.gpu != job.gpu || wait.own_limit) continue;
    if (wait.source != store::wait_source::kEstimate) {
      history.push_back(&wait);
    } else if (size_class(wait) == size_class(job)) {
      estimates.push_back(&wait);
    }
  }
  ExpectedWait past = expect_from_history(history, job);
  if (estimates.empty()) return past;
  const ExpectedWait estimated = summarise_alike(estimates, job);
  const double own_part = estimated.median.seconds - backlog_in(*estimates.front(), waits);
  const bool is_far_above =
      own_part > std::max<double>(kHour, kFarAbove * past.bound.value_or(past.p90).seconds);
  return past.is_sound() && !is_far_above ? past : estimated;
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
