// Where the user began, and the stage that measures that and the winner afresh.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "orchestrator/plan/context.h"
#include "orchestrator/store/queries.h"

namespace trawl::plan {

// What the user has now. Where the baseline ran on several GPU types, it is the one on `preferred_gpu`, or
// else its best. Nothing without a baseline that has worked.
std::optional<TrialConfig> starting_point(const Context& context,
                                          const std::vector<store::OpenedStage>& earlier,
                                          const std::string& preferred_gpu = "");
// The settings that a winner on that GPU type would replace, in the stage that follows `earlier`.
Settings current_settings(const Context& context, const std::vector<store::OpenedStage>& earlier,
                          const std::string& gpu);

// For the sweep's last stage, without their ids and numbers: the start, as configuration 0, and the winner of
// the stages so far if it is another. Its `swept` is what it changes.
std::vector<store::TrialPlanned> trials_to_confirm(const Context& context,
                                                   const std::vector<store::OpenedStage>& earlier);

// Keeps the leanest of the best, by the stage's objective and tolerance.
void keep_contenders(std::vector<store::Winner>& candidates, const spec::Stage& stage);

}  // namespace trawl::plan
