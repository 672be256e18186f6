// Choosing a stage's winners, and the GPU types worth going on with.
#pragma once

#include <cmath>
#include <functional>
#include "orchestrator/plan/context.h"
#include "orchestrator/plan/repeats.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::plan {

store::Winner as_winner(const Configuration& configuration);

Ranking ranking_of(const spec::Sweep& sweep, const spec::Stage& stage, const RunNoise& noise);

// One for each GPU type that has a result within the stage's constraints. `chosen` holds the swept values
// only. `current` gives the settings that a winner on a type would replace.
std::vector<store::Winner> choose_winners(
    const Ranking& ranking, const std::vector<store::Trial>& outcomes,
    const std::function<Settings(const std::string& gpu)>& current = {});

// The winners of the stage that follows `earlier`, with what those handed on in `chosen`.
std::vector<store::Winner> stage_winners(const Context& context,
                                         const std::vector<store::OpenedStage>& earlier,
                                         const std::vector<store::Trial>& outcomes, const RunNoise& noise);

// Whether a job that takes `seconds` is sooner than one that takes `other_seconds`, of which `run_seconds`
// rest on rates with that margin.
inline bool is_clearly_sooner(double seconds, double other_seconds, double run_seconds, double margin) {
  return other_seconds - seconds > run_seconds * std::expm1(margin);
}

// For the first undecided stage of a snapshot that has its outcomes.
store::StageDecided decide_stage(const Context& context, const store::Snapshot& snapshot);

}  // namespace trawl::plan
