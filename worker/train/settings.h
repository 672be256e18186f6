// What one trial is asked to do, checked against common/builtin_workload.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/builtin_workload.h"
#include "common/protocol.h"

namespace trawl::worker {

// Fixed, so that all the trials of a sweep start from the same weights and see the same samples.
inline constexpr std::uint64_t kSeed = 1;

struct Settings {
  std::string model;
  std::string dataset_kind;
  std::string dataset_path;

  int batch_size = builtin::kBatchSize.standard;
  int num_workers = builtin::kNumWorkers.standard;
  int prefetch_factor = builtin::kPrefetchFactor.standard;
  std::optional<int> image_size;
  std::string precision{builtin::kPrecisions.front()};

  std::string mode = protocol::kTrainMode;
  std::string gpu = protocol::kNoGpu;
  std::optional<int> cpus;
};

// From the workload's JSON and the protocol's variables. Throws on whatever it does not know.
Settings read_settings(const std::string& workload);

// Empty when the variable is not set.
std::string environment_value(const char* name);

}  // namespace trawl::worker
