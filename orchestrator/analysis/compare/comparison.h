// Two sweeps, configuration by configuration.
#pragma once

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::analysis {

namespace change_verdict {
inline constexpr const char* kFaster = "faster";
inline constexpr const char* kSlower = "slower";
inline constexpr const char* kWithinNoise = "within_noise";
// Both ran, but one was pruned, or has no rate or no interval.
inline constexpr const char* kUnsure = "unsure";
// It worked, and now it or one of its repeats fails.
inline constexpr const char* kBroken = "broken";
// It worked, and now has not run: it is pending, cancelled or skipped.
inline constexpr const char* kNotRun = "not_run";
inline constexpr const char* kMended = "mended";
inline constexpr const char* kNoResult = "no_result";
inline constexpr const char* kAdded = "added";
inline constexpr const char* kRemoved = "removed";
}  // namespace change_verdict

// `{configurations, provenance}` of what `compare --json` prints (docs/history.md), from two sweeps' public
// results. With no `noise`, the allowance depends on whether a pair ran on one node.
Json compare_trials(const RowSource& before, const RowSource& after, std::optional<double> noise);

// `{fail_below, passed, failures, warnings}`, for a fall of more than that share.
Json judge_comparison(const Json& configurations, double fail_below, bool after_is_running);

}  // namespace trawl::analysis
