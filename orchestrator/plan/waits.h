// What past waits say about the next one.
#pragma once

#include "common/text/text.h"
#include "common/text/units.h"
#include "orchestrator/store/waits.h"

namespace trawl::plan {

struct WaitQuantile {
  double seconds = 0;
  // Too many jobs never started to say more than that it is no shorter.
  bool at_least = false;
};

// By Kaplan-Meier: the shortest time by which that share of jobs has started. A job that never started counts
// for as long as it was seen to wait.
WaitQuantile wait_quantile(const store::Waits& waits, double share);

// Jobs in one class are taken to wait alike. Both rise with the job.
int size_class(const store::Wait& job);
int walltime_class(const store::Wait& job);
// "1 GPU", "3-4 nodes".
std::string name_size_class(int size);
// "up to 3h".
std::string name_walltime_class(int walltime);

// Jobs are told apart by this, in listings and in what is kept of a history.
using WaitGroup = std::tuple<std::string, std::string, int, int, std::string, std::string>;
// Cluster, GPU type, size, walltime, partition and source.
WaitGroup wait_group(const store::Wait& wait);

// The longest walltime of each class, in order. The last is infinite.
std::vector<double> walltime_class_limits();

// What an import reads, and what a class with enough waits looks back over.
inline constexpr double kUsualHistory = 14 * kDay;
// A class is pooled with its neighbours until its bound rests on this many waits.
inline constexpr std::size_t kWaitsForABound = 30;
// Fewer waits than this cannot bound their median.
inline constexpr std::size_t kEnoughWaits = 5;

// The chance that a wait is that long.
struct WaitChance {
  double seconds = 0;
  double chance = 0;
};

struct ExpectedWait {
  WaitQuantile median;
  WaitQuantile p90;
  // Of the independent waits behind the median. With none, the wait is unknown, and a total leaves it out.
  std::size_t count = 0;
  Strings sources;
  // Whether the jobs behind the median all had the job's size, and its class of walltime.
  bool same_size = false;
  bool same_walltime = false;
  // What nine in ten of the next such jobs stay within. None from too few waits, or from an estimate.
  std::optional<WaitQuantile> bound;
  // Of the waits behind the median, the shortest first. Empty for an estimate.
  std::vector<WaitChance> distribution;

  bool is_estimate() const { return is_one_of(store::wait_source::kEstimate, sources); }
  bool is_sound() const { return count >= kEnoughWaits && same_size && same_walltime && !median.at_least; }
};

// From the jobs on its cluster and GPU type that are most like it. The scheduler's estimate takes their place
// where they are too few, or where it is far above them. A burst of submissions counts once, and what a
// user's own limits caused is left out.
ExpectedWait expect_wait(const store::Waits& waits, const store::Wait& job);

// For each second of running in the job's partition. 0 until enough have been seen to give a rate.
double preemption_rate(const store::Waits& waits, const store::Wait& job);

}  // namespace trawl::plan
