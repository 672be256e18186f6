// The workload's command, with the settings of a trial in it.
#pragma once

#include "common/trial/command.h"
#include "orchestrator/analysis/script/training_line.h"
#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::analysis {

// A trial's own folders mean nothing outside it, so they stay as placeholders.
Variant filled_variant(const spec::Cluster& cluster, const store::Trial& chosen, const Json& params);

// Those that no placeholder or variant carries. `notes` is told of those that nothing can.
SettingsToApply settings_to_apply(const spec::Cluster& cluster, const store::Trial& chosen,
                                  const Json& params, Strings& notes);

// What the sweep fixed for all of its trials is in no script of the user's either.
Json params_to_write(const spec::Cluster& cluster, const store::Trial& chosen, const Json& changed);

ScriptWithSettings command_as_line(const Strings& command, const SettingsToApply& settings,
                                   TrainingFacts facts);

// The workload's command with `params` in it: by placeholders, by the program's own flags, or else through
// `trawl exec`. For a job script, the command that runs it unchanged. Empty for the built-in worker.
Strings command_with_settings(const spec::Cluster& cluster, const store::Trial& chosen, const Json& params);

}  // namespace trawl::analysis
