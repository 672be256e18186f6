// What a result's `flags` can hold. docs/reference/measurements.md says what each means.
#pragma once

namespace trawl::trial_flag {

// Of the measurement.
inline constexpr const char* kWideInterval = "wide_interval";
inline constexpr const char* kUnsettled = "unsettled";
inline constexpr const char* kDrift = "drift";
inline constexpr const char* kBursts = "bursts";
inline constexpr const char* kFewSteps = "few_steps";
inline constexpr const char* kTurnInferred = "turn_inferred";
inline constexpr const char* kClockMismatch = "clock_mismatch";
inline constexpr const char* kRunsDiffer = "runs_differ";
inline constexpr const char* kSecondRunFailed = "second_run_failed";
inline constexpr const char* kBatchAssumed = "batch_assumed";

// Of why it has no result.
inline constexpr const char* kNoSteps = "no_steps";
inline constexpr const char* kNeedsGpu = "needs_gpu";
inline constexpr const char* kDiverged = "diverged";
// Never stored: it follows from the other trials of the stage.
inline constexpr const char* kNoEffect = "no_effect";

// Of how it ran.
inline constexpr const char* kUnconfirmed = "unconfirmed";
inline constexpr const char* kProfiled = "profiled";
inline constexpr const char* kNotRun = "not_run";
inline constexpr const char* kNoBatchLimit = "no_batch_limit";
inline constexpr const char* kCacheNotAsAsked = "cache_not_as_asked";
inline constexpr const char* kFewerCpus = "fewer_cpus";
inline constexpr const char* kSlowedByProtection = "slowed_by_protection";
inline constexpr const char* kGpuUnused = "gpu_unused";
inline constexpr const char* kThrottled = "throttled";

// Of its ranks.
inline constexpr const char* kSharedGpu = "shared_gpu";
inline constexpr const char* kIdleGpu = "idle_gpu";
inline constexpr const char* kStraggler = "straggler";
inline constexpr const char* kRanksNotJoined = "ranks_not_joined";
inline constexpr const char* kRanksAssumed = "ranks_assumed";
inline constexpr const char* kFewerRanks = "fewer_ranks";
inline constexpr const char* kBadMpiProfile = "bad_mpi_profile";

}  // namespace trawl::trial_flag
