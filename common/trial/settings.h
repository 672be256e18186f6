// Parameters, resources and environment variables in one flat object, so that layers combine with update():
// {"batch_size": 64, "resources.cpus": 4, "env.OMP_NUM_THREADS": "1"}. Sizes are bytes and times seconds.
#pragma once

#include "common/json.h"
#include "common/text/text.h"

namespace trawl {

using Settings = Json;

inline const std::string kResourcePrefix = "resources.";
inline const std::string kEnvPrefix = "env.";
inline const std::string kCpus = "resources.cpus";
inline const std::string kMem = "resources.mem";
inline const std::string kNodes = "resources.nodes";
inline const std::string kGpusPerNode = "resources.gpus_per_node";
inline const std::string kRanksPerNode = "resources.ranks_per_node";
inline const Strings kShapeSettings = {kNodes, kGpusPerNode, kRanksPerNode};
inline const std::string kRunsPerGpu = "resources.runs_per_gpu";
inline const std::string kTime = "resources.time";
inline const std::string kTrialTimeout = "resources.trial_timeout";

// Parameters that mean something to trawl itself.
inline constexpr const char* kBatchSize = "batch_size";
// Of all ranks together.
inline constexpr const char* kGlobalBatchSize = "global_batch_size";
inline constexpr const char* kLauncher = "launcher";
inline constexpr const char* kBatchScale = "batch_scale";
// A larger batch with less accumulation, so that the optimizer's batch stays the same.
inline constexpr const char* kMicroBatchScale = "micro_batch_scale";
inline constexpr const char* kNumWorkers = "num_workers";
inline constexpr const char* kPrefetchFactor = "prefetch_factor";
// The batch size that stands for the largest that fits.
inline constexpr const char* kLargestBatch = "max";
// Those that the Python reporter can set on a program's loader.
inline const Strings kLoaderKnobs = {kNumWorkers, kPrefetchFactor, "pin_memory",    "persistent_workers",
                                     kBatchSize,  kBatchScale,     kMicroBatchScale};

inline constexpr const char* kPrecision = "precision";
// Those that the reporter can apply to a program's model and optimizer (docs/reference/speed-ups.md).
inline const Strings kSwitches = {kPrecision, "channels_last", "fused_optimizer", "cudnn_benchmark",
                                  "compile"};

inline bool sizes_batch(std::string_view name) {
  return name == kBatchSize || name == kBatchScale || name == kGlobalBatchSize;
}

// Where a workload that stages its data reads it.
inline constexpr const char* kStorage = "storage";
inline constexpr const char* kLocalStorage = "local";
inline constexpr const char* kSharedStorage = "shared";

inline bool is_parameter(std::string_view name) {
  return !name.starts_with(kResourcePrefix) && !name.starts_with(kEnvPrefix);
}

struct Resources {
  // These two are for each rank.
  int cpus = 1;
  std::optional<std::int64_t> mem;
  // The most that one job may ask for.
  std::optional<double> time;
  int nodes = 1;
  int gpus_per_node = 0;
  int ranks_per_node = 1;
  // Copies of the trial that run at once, and share its GPU, CPUs and memory.
  std::optional<int> runs_per_gpu;

  int copies() const { return runs_per_gpu.value_or(1); }
  int ranks() const { return nodes * ranks_per_node; }
  int gpus() const { return nodes * gpus_per_node; }
  int cpus_per_node() const { return cpus * ranks_per_node; }
  std::optional<std::int64_t> mem_per_node() const {
    return mem ? std::optional(*mem * ranks_per_node) : std::nullopt;
  }

  auto operator<=>(const Resources&) const = default;
  TRAWL_JSON(Resources, cpus, mem, time, nodes, gpus_per_node, ranks_per_node, runs_per_gpu)
};

// What a trial with these settings gets on that GPU type, or on "cpu".
Resources resources_in(const Settings& settings, std::string_view gpu);
// For people to read: without the counts of nodes, GPUs and ranks that go without saying.
Settings stated_settings(const Resources& resources);

// Sets batch_size to a rank's part of global_batch_size, if there is one. Returns why not, if it cannot.
std::optional<std::string> share_global_batch(Json& params, int ranks);

// The settings under a prefix, without it. With none, the parameters.
Json section(const Settings& settings, std::string_view prefix = "");
// The same values under that prefix.
Settings with_prefix(const Json& values, std::string_view prefix);

Settings params_and_env(const Json& params, const Json& env);

// "mem=32G"
std::string describe_setting(const std::string& name, const Json& value);
std::string describe_settings(const Settings& settings);

// The settings in `settings` that `current` lacks, or has another value for. A scale of 1 and a switch that
// is off change nothing.
Settings changes_from(const Settings& current, const Settings& settings);

}  // namespace trawl
