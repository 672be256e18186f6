// Names in the trial protocol (docs/protocol.md). Header-only, so that the worker builds alone.
#pragma once

namespace trawl::protocol {

inline constexpr const char* kVersion = "1";

inline constexpr const char* kVersionVariable = "TRAWL_PROTOCOL";
inline constexpr const char* kParamsVariable = "TRAWL_PARAMS";
inline constexpr const char* kModeVariable = "TRAWL_MODE";
inline constexpr const char* kGpuVariable = "TRAWL_GPU";
inline constexpr const char* kCpusVariable = "TRAWL_CPUS";
inline constexpr const char* kEventsVariable = "TRAWL_EVENTS";
inline constexpr const char* kStopVariable = "TRAWL_STOP";
inline constexpr const char* kDataDirVariable = "TRAWL_DATA_DIR";
inline constexpr const char* kTrialDirVariable = "TRAWL_TRIAL_DIR";
inline constexpr const char* kSharedDirVariable = "TRAWL_SHARED_DIR";
inline constexpr const char* kProfileVariable = "TRAWL_PROFILE";
inline constexpr const char* kReporterVariable = "TRAWL_REPORTER";

// The GPU type of a trial that has none.
inline constexpr const char* kNoGpu = "cpu";

inline constexpr const char* kNoopMode = "noop";
inline constexpr const char* kSyntheticMode = "synthetic";
inline constexpr const char* kTrainMode = "train";
inline constexpr const char* kInferMode = "infer";
inline constexpr const char* kAllreduceMode = "allreduce";

}  // namespace trawl::protocol
