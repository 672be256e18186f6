// The model of a trial, which the controller, the runner and every command share.
#pragma once

#include "common/measure/estimate.h"
#include "common/measure/run_noise.h"
#include "common/os/subprocess.h"
#include "common/protocol.h"
#include "common/trial/settings.h"

namespace trawl {

// What a trial is run with.
struct TrialConfig {
  // A GPU type, or "cpu".
  std::string gpu;
  // The user's own, so they may be any JSON.
  Json params = Json::object();
  Environment env;
  Resources resources;
  // Those of the above that its stage varies.
  Settings swept = Settings::object();

  bool has_gpu() const { return gpu != protocol::kNoGpu; }
  Settings params_and_env() const;
  // With its resources too, and with the values that the program was seen to use for the rest.
  Settings all_settings(const Json& used = {}) const;
  // 0 if it does not say.
  double workers() const;
  // Also sets the batch of a rank, if there is a global one. Returns why that cannot be done.
  std::optional<std::string> apply(const Settings& values);
};

#define TRAWL_CONFIG_FIELDS gpu, params, env, resources, swept

enum class TrialState {
  kPending,
  kRunning,
  kDone,
  // It was stopped early, having lost to another.
  kPruned,
  // It cannot run as it is: the workload lacks its mode or needs a GPU, or the GPU lacks the memory.
  kSkipped,
  kFailed,
  kOutOfMemory,
  kTimeout,
  kCancelled
};

constexpr auto names_of(TrialState) {
  return std::array{"pending", "running", "done",    "pruned",   "skipped",
                    "failed",  "oom",     "timeout", "cancelled"};
}

inline bool is_over(TrialState state) {
  return state != TrialState::kPending && state != TrialState::kRunning;
}
inline bool has_worked(TrialState state) {
  return state == TrialState::kDone || state == TrialState::kPruned;
}

inline bool has_failed(TrialState state) {
  return state == TrialState::kFailed || state == TrialState::kOutOfMemory || state == TrialState::kTimeout;
}

// Whether a trial's data came from storage or from the page cache.
enum class CacheState { kCold, kWarm, kMixed };
constexpr auto names_of(CacheState) { return std::array{"cold", "warm", "mixed"}; }

// By name. docs/reference/measurements.md lists trawl's own, and a workload may add any.
using Measurements = std::map<std::string, double>;
inline constexpr const char* kRateMetric = "samples_per_s";
inline constexpr const char* kContentionMetric = "cpu_contention";
inline constexpr const char* kGpuMemoryMetric = "gpu_memory";
inline constexpr const char* kOccupancyMetric = "gpu_occupancy";
std::optional<double> figure_in(const Measurements& figures, const std::string& name);

// What came of running a trial.
struct TrialResult {
  TrialState state = TrialState::kPending;
  std::optional<std::string> cause;
  Rate rate;
  Strings flags;
  Measurements measurements;
  // What the workload said about itself, and what it ran on.
  Json provenance;
  std::optional<CacheState> cache;
  // The values that the workload says it used, its own defaults among them.
  Json used;
  // Above 1 if it has been measured again, or is reused.
  int run = 1;

  // How many runs its rate is the mean of.
  int run_count() const { return RunSummary::in(measurements).runs; }
  bool has_flag(std::string_view flag) const { return is_one_of(flag, flags); }
  // Other programs took a quarter of its CPUs.
  bool was_contended() const { return figure(kContentionMetric) > 0.25; }
  // A measurement, or the rate.
  std::optional<double> figure(const std::string& name) const;

  TRAWL_JSON(TrialResult, state, cause, rate, flags, measurements, provenance, cache, used, run)
};

#define TRAWL_RESULT_FIELDS state, cause, rate, flags, measurements, provenance, cache, used, run

// A trial's id is its sweep's, a hyphen, its cluster's letter and its number: "k3x9m2q7ab-a12".
// "a12" is enough to name it within its sweep.
inline std::string short_id(const std::string& trial) { return trial.substr(trial.rfind('-') + 1); }

// Nothing for an id that is short already.
std::optional<std::string> sweep_of(const std::string& trial);

}  // namespace trawl
