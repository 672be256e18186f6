#include "worker/runner/trial/parameter_routes.h"

#include "common/records/runner_records.h"
#include "common/text/placeholders.h"
#include "common/trial/command.h"
#include "common/trial/flags.h"

namespace trawl::runner {
namespace {

Strings placeholders_filled(const WorkItem& work, const TrialOrder& trial) {
  const Variant program = variant_for(work.command, work.launch, trial);
  Strings texts = program.command;
  for (const auto& [name, value] : program.env) texts.push_back(value);
  return placeholders_in(join(texts, "\n"));
}

bool is_for_trawl_itself(const WorkItem& work, const std::string& name) {
  return name == kLauncher || (name == kStorage && work.staging.is_wanted()) ||
         std::ranges::count(work.launch.variants, name, &Variant::parameter) > 0;
}

}  // namespace

TrialSetup setup_of(const WorkItem& work, const TrialOrder& trial) { return {trial, work.mode}; }

Strings knobs_of(const WorkItem& work, const TrialOrder& trial) {
  return reporter_knobs(work.reporter, setup_of(work, trial), placeholders_filled(work, trial),
                        work.precedents);
}

Json switches_of(const WorkItem& work, const TrialOrder& trial) {
  Json switches = Json::object();
  if (!reporter_measures(work.reporter)) return switches;
  const Strings placeholders = placeholders_filled(work, trial);
  for (const auto& name : kSwitches) {
    const bool takes_it_itself = is_one_of(name, placeholders) || is_for_trawl_itself(work, name) ||
                                 (work.reads_params && !is_one_of(name, work.added_switches));
    if (trial.params.contains(name) && !takes_it_itself) switches[name] = trial.params[name];
  }
  return switches;
}

void record_routes(TrialEnded& result, const WorkItem& work, const TrialOrder& trial, bool read_params) {
  result.provenance["read_params"] = read_params;
  result.provenance.erase("unreceived");
  // The standard values are the trial's own only for a program that has read them.
  if (read_params && !ProgramFacts::in(result.provenance).is_measured_by_reporter()) {
    for (const auto& [name, value] : work.default_params.items()) {
      if (!trial.params.contains(name)) result.used.emplace(name, value);
    }
  }
  if (read_params || result.state != TrialState::kDone) return;
  Strings received = placeholders_filled(work, trial);
  if (ProgramFacts::in(result.provenance).is_measured_by_reporter()) {
    std::ranges::copy(knobs_of(work, trial), std::back_inserter(received));
    std::ranges::copy(kSwitches, std::back_inserter(received));
  }
  // A batch size that is not swept may only be there to say what a printed step stands for.
  if (result.has_flag(trial_flag::kBatchAssumed) && !trial.swept.contains(kBatchSize))
    received.emplace_back(kBatchSize);
  if (is_one_of(kBatchSize, received) || is_one_of(kGlobalBatchSize, received))
    received.insert(received.end(), {kBatchSize, kGlobalBatchSize});
  for (const auto& [name, value] : trial.params.items()) {
    if (!is_one_of(name, received) && !is_for_trawl_itself(work, name))
      result.provenance["unreceived"].push_back(name);
  }
}

}  // namespace trawl::runner
