// Fits a stage to what the trials before it showed about the program. docs/reference/standard-protocol.md
// gives the rules.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/store/queries.h"

namespace trawl::plan {

// Of stages that have been decided.
Precedents precedents_of(const std::vector<store::OpenedStage>& stages);

struct FittedStage {
  spec::Stage stage;
  // Parameters that the program was seen to need, for trials that have no value for them.
  Json defaults = Json::object();
  // Why the whole stage cannot apply.
  std::optional<std::string> skip_reason;
};

// The stage that follows `earlier`. Only the standard protocol is changed.
FittedStage fit_stage(const Context& context, const std::vector<store::OpenedStage>& earlier);

// Why a trial of that stage is known to fail.
std::optional<NotRun> known_failure(const Context& context, const std::vector<store::OpenedStage>& earlier,
                                    const Precedents& precedents, const store::TrialPlanned& trial);

}  // namespace trawl::plan
