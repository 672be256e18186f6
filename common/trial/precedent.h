// What a finished trial showed about the program, and which later trials that rules out. The controller
// applies it between stages, and the runner within one.
#pragma once

#include "common/json.h"
#include "common/text/text.h"
#include "common/trial/trial.h"

namespace trawl {

// What trials have found out about a program. These are fields of a result's provenance.
struct ProgramFacts {
  // Whether it opened $TRAWL_PARAMS, if that could be watched.
  std::optional<bool> read_params;
  // If the Python reporter measured it: why each mode and loader setting that cannot work does not.
  std::optional<std::map<std::string, std::string>> unsupported;
  // The trial's parameters that reached it by no route.
  Strings unreceived;
  // What a comparison of its switches with the untouched program showed.
  std::optional<std::string> learning_check;

  // The program writes most of its provenance itself, so a field of the wrong type is left out.
  static ProgramFacts in(const Json& provenance);

  bool is_measured_by_reporter() const { return unsupported.has_value(); }
  // For a mode, or one of kLoaderKnobs or kSwitches. A switch may be unsupported for some values only.
  std::optional<std::string> why_unsupported(const std::string& name, const Json& value = {}) const;

  TRAWL_JSON(ProgramFacts, read_params, unsupported, unreceived, learning_check)
};

struct TrialSetup : TrialConfig {
  Mode mode = Mode::kTrain;

  TRAWL_JSON(TrialSetup, mode, gpu, params, env, resources)
};

// The result of a trial that is not started.
struct NotRun {
  TrialState state = TrialState::kSkipped;
  std::string cause;
};

struct Precedent {
  // Its short id.
  std::string trial;
  TrialSetup setup;
  TrialState state = TrialState::kDone;
  std::string cause;
  Strings flags;
  ProgramFacts facts;
  // The values that it was seen to use.
  Json used;

  static Precedent of(const std::string& id, TrialSetup setup, const TrialResult& result,
                      ProgramFacts facts) {
    return {short_id(id), std::move(setup), result.state, result.cause.value_or(""),
            result.flags, std::move(facts), result.used};
  }

  bool gave_no_steps() const;
  // Text and switches can choose another program or loader, where numbers only tune it.
  bool ran_same_program(const TrialSetup& other) const;
  // Why that trial is known to fail. `knobs` are the parameters that the reporter would have to set.
  std::optional<NotRun> rules_out(const TrialSetup& other, const Strings& knobs) const;

  TRAWL_JSON(Precedent, trial, setup, state, cause, flags, facts, used)
};
using Precedents = std::vector<Precedent>;

// Keeps it only if it shows something that the others do not.
void add_precedent(Precedents& precedents, Precedent precedent);
std::optional<NotRun> reason_not_to_run(const Precedents& precedents, const TrialSetup& setup,
                                        const Strings& knobs);

// The parameters that the reporter is to set on the program's loader, given its options and the placeholders
// that carry values to the program.
Strings reporter_knobs(const Json& options, const TrialSetup& setup, const Strings& placeholders,
                       const Precedents& precedents);
// False if the reporter is off, or only watches a program whose rate is read from its output.
bool reporter_measures(const Json& options);

}  // namespace trawl
