// Results of earlier sweeps that stand in for trials of this one.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/records.h"

namespace trawl::plan {

// By reuse_key().
using Reusable = std::map<std::string, store::TrialReused>;

// Equal for trials of the same code on the same cluster that would be measured alike.
inline std::string reuse_key(const spec::Stage& stage, const store::TrialPlanned& trial) {
  return dump(Json{stage.mode, stage.measure, stage.cache ? name_of(*stage.cache) : "",
                   stage.objective.metric, stage.profile, trial.gpu, trial.params, trial.env,
                   trial.resources.cpus, trial.resources.mem.value_or(0), trial.resources.nodes,
                   trial.resources.gpus_per_node, trial.resources.ranks_per_node, trial.resources.copies(),
                   trial.repeat, stage.confirms});
}

}  // namespace trawl::plan
