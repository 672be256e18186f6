// Parameters, resources and environment variables in one flat object, so that layers combine with update():
// {"batch_size": 64, "resources.cpus": 4, "env.OMP_NUM_THREADS": "1"}. Sizes are bytes and times seconds.
#pragma once

#include "common/json.h"
#include "common/text.h"

namespace trawl {

using Settings = Json;

inline const std::string kResourcePrefix = "resources.";
inline const std::string kEnvPrefix = "env.";
inline const std::string kCpus = "resources.cpus";
inline const std::string kMem = "resources.mem";
inline const std::string kTime = "resources.time";
inline const std::string kTrialTimeout = "resources.trial_timeout";

// Parameters that mean something to trawl itself.
inline constexpr const char* kBatchSize = "batch_size";
inline constexpr const char* kBatchScale = "batch_scale";
inline constexpr const char* kNumWorkers = "num_workers";
inline constexpr const char* kPrefetchFactor = "prefetch_factor";
// The batch size that stands for the largest that fits.
inline constexpr const char* kLargestBatch = "max";
// Those that the Python reporter can set on a program's loader.
inline const Strings kLoaderKnobs = {kNumWorkers,          kPrefetchFactor, "pin_memory",
                                     "persistent_workers", kBatchSize,      kBatchScale};

// Where a workload that stages its data reads it.
inline constexpr const char* kStorage = "storage";
inline constexpr const char* kLocalStorage = "local";
inline constexpr const char* kSharedStorage = "shared";

inline bool is_parameter(std::string_view name) {
  return !name.starts_with(kResourcePrefix) && !name.starts_with(kEnvPrefix);
}

struct Resources {
  int cpus = 1;
  std::optional<std::int64_t> mem;
  // The most that one job may ask for.
  std::optional<double> time;

  auto operator<=>(const Resources&) const = default;
  TRAWL_JSON(Resources, cpus, mem, time)
};

// The settings under a prefix, without it. With none, the parameters.
Json section(const Settings& settings, std::string_view prefix = "");
// The same values under that prefix.
Settings with_prefix(const Json& values, std::string_view prefix);

// "mem=32G"
std::string describe_setting(const std::string& name, const Json& value);
std::string describe_settings(const Settings& settings);

}  // namespace trawl
