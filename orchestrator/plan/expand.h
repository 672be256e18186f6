// From a stage, and what the stages before it chose, to its trials.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/queries.h"

namespace trawl::plan {

// `earlier` holds the stages before it, all decided. Types that the cluster lacks are left out.
Strings stage_gpus(const Context& context, const std::vector<store::OpenedStage>& earlier);

// What the previous stage's winner hands to a trial on that GPU type.
Settings inherited_settings(const Context& context, const std::vector<store::OpenedStage>& earlier,
                            const std::string& gpu);

// The trials of the stage that follows `earlier`.
void for_each_trial(const Context& context, const std::vector<store::OpenedStage>& earlier,
                    const std::function<void(const store::TrialPlanned&)>& visit);
std::vector<store::TrialPlanned> expand_stage(const Context& context,
                                              const std::vector<store::OpenedStage>& earlier);

// Without its id and number. Nothing if the stage excludes that type.
std::optional<store::TrialPlanned> first_trial_on(const Context& context,
                                                  const std::vector<store::OpenedStage>& earlier,
                                                  const std::string& gpu);

// The stage as it is run on one GPU type. A baseline is run once, since it is confirmed later. So is the CPU,
// where it is only there to be compared with GPUs.
spec::Stage stage_on(spec::Stage stage, const spec::Site& site, const std::string& gpu);

// About how many more runs it takes to measure the leaders among so many trials again.
std::int64_t runs_to_remeasure(const spec::Stage& stage, std::int64_t trials);

// The longest that a trial with these settings may run.
double trial_timeout(const spec::Stage& stage, const Settings& settings);

// How many runs the start and the winner get. It is fixed beforehand, since stopping at a lucky gain would
// overstate it.
int runs_to_confirm(const RunNoise& noise);

}  // namespace trawl::plan
