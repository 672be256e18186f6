// Names in the trial protocol (docs/reference/protocol.md). Header-only, so that the worker builds alone.
#pragma once

#include <array>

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
// Between the runner and the reporter alone (docs/reference/start-up.md).
inline constexpr const char* kScriptNotesVariable = "TRAWL_SCRIPT_NOTES";
inline constexpr const char* kScriptLineVariable = "TRAWL_SCRIPT_LINE";

// The GPU type of a trial that has none.
inline constexpr const char* kNoGpu = "cpu";

// The innermost launcher's is first: horovodrun and mpiexec pass on those of the script that ran them.
inline constexpr std::array kRankVariables = {"HOROVOD_RANK",        "RANK",        "OMPI_COMM_WORLD_RANK",
                                              "MV2_COMM_WORLD_RANK", "PMI_RANK",    "PMIX_RANK",
                                              "PALS_RANKID",         "SLURM_PROCID"};

// How Python, PyTorch, CUDA's libraries, TensorFlow, JAX and C++ say that memory ran out.
inline constexpr std::array kAllocationFailed = {
    "out of memory",     "Out of memory",      "can't allocate memory", "Cannot allocate memory",
    "not enough memory", "ALLOC_FAILED",       "ALLOCATION_FAILED",     "MemoryError",
    "std::bad_alloc",    "RESOURCE_EXHAUSTED", "ResourceExhausted"};

// The steps of a profile, unless it is asked for others.
// The kind of profile that the reporter makes by sampling stacks.
inline constexpr const char* kLinesTool = "lines";
inline constexpr int kProfileWait = 5;
inline constexpr int kProfileWarmup = 2;
inline constexpr int kProfileActive = 5;

}  // namespace trawl::protocol

namespace trawl {

// Training first, then the modes that do less and less of it. Results are listed in this order.
enum class Mode { kTrain, kInfer, kSynthetic, kNoop, kAllreduce };
constexpr auto names_of(Mode) { return std::array{"train", "infer", "synthetic", "noop", "allreduce"}; }

}  // namespace trawl
