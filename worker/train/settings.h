// What one trial is asked to do, checked against common/builtin/workload.h.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "common/builtin/data.h"
#include "common/builtin/workload.h"
#include "common/protocol.h"
#include "worker/models/architecture.h"

namespace trawl::worker {

// Fixed, so that all the trials of a sweep start from the same weights and see the same samples.
inline constexpr std::uint64_t kSeed = 1;

// In steps, as in torch.profiler.schedule.
struct ProfileSchedule {
  int wait = protocol::kProfileWait;
  int warmup = protocol::kProfileWarmup;
  int active = protocol::kProfileActive;
  int repeat = 1;
};

// This process among the trial's ranks, by the variables that torchrun would set.
struct Placement {
  int rank = 0;
  int local_rank = 0;
  int ranks = 1;
  std::string master_address;
  int master_port = 0;

  // What tells this rank's files from those of rank 0.
  std::string suffix() const { return rank == 0 ? "" : "." + std::to_string(rank); }
};

struct Settings {
  ModelRequest model;
  builtin::DataKind data_kind;
  // The data sets read their own parameters from these two.
  std::string dataset_json;
  std::string parameters_json;

  int batch_size = builtin::kBatchSize.standard;
  int num_workers = builtin::kNumWorkers.standard;
  int prefetch_factor = builtin::kPrefetchFactor.standard;
  int gradient_accumulation = builtin::kGradientAccumulation.standard;
  std::string precision{builtin::kPrecisions.front()};
  std::string optimizer{builtin::kOptimizers.front()};
  std::string backend{builtin::kAnyBackend};
  std::string reduction_precision{builtin::kReductionPrecisions.front()};
  std::int64_t bucket_size = builtin::kBucketSize.standard;
  std::int64_t message_size = builtin::kMessageSize.standard;
  // Those of builtin::kBooleanParameters that the trial names.
  std::map<std::string, bool, std::less<>> switches;

  Mode mode = Mode::kTrain;
  std::string gpu = protocol::kNoGpu;
  std::optional<int> cpus;
  std::optional<ProfileSchedule> profile;
  Placement placement;

  bool has_gpu() const { return gpu != protocol::kNoGpu; }
  bool trains() const { return mode == Mode::kTrain || mode == Mode::kSynthetic; }
  std::optional<bool> asked(const builtin::BooleanParameter& parameter) const {
    const auto found = switches.find(parameter.name);
    return found == switches.end() ? std::nullopt : std::optional(found->second);
  }
};

// From the workload's JSON and the protocol's variables. Throws on whatever it does not know.
Settings read_settings(const std::string& workload);

Placement read_placement();

// Empty when the variable is not set.
std::string environment_value(const char* name);

}  // namespace trawl::worker
