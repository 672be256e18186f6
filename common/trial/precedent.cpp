#include "common/trial/precedent.h"

#include <fmt/format.h>

#include "common/protocol.h"
#include "common/trial/flags.h"
#include "common/trial/memory.h"

namespace trawl {
namespace {

// They are copied into every batch of every later job.
constexpr std::size_t kMostPrecedents = 32;

Settings without_loader_knobs(const TrialSetup& setup) {
  Settings settings = setup.params_and_env();
  for (const auto& knob : kLoaderKnobs) settings.erase(knob);
  return settings;
}

Settings choices_of_program(const TrialSetup& setup) {
  Settings choices = Settings::object();
  const Settings settings = without_loader_knobs(setup);
  for (const auto& [name, value] : settings.items()) {
    if (!to_number(plain_text(value))) choices[name] = value;
  }
  return choices;
}

// The program or its reporter said that it cannot do what was asked.
bool was_declined(const Precedent& known) {
  return known.state == TrialState::kSkipped && !is_one_of(trial_flag::kNeedsGpu, known.flags) &&
         !is_one_of(trial_flag::kNoEffect, known.flags);
}

// More workers mend nothing, unless there were none.
bool is_declined_too(const Precedent& declined, TrialSetup other) {
  if (const double workers = declined.setup.workers(); workers > 0 && other.workers() > workers)
    other.params[kNumWorkers] = declined.setup.params.at(kNumWorkers);
  return Json(other) == Json(declined.setup);
}

bool shows_failure(const Precedent& known) {
  return known.gave_no_steps() || known.state == TrialState::kOutOfMemory || was_declined(known) ||
         is_one_of(trial_flag::kNeedsGpu, known.flags);
}

bool shows_limits(const Precedent& known) {
  return known.facts.unsupported && !known.facts.unsupported->empty();
}

bool lacks_steps_too(const Precedent& silent, const TrialSetup& other) {
  // A CPU may only have been too slow for the first step.
  const bool needed_gpu = silent.setup.gpu == protocol::kNoGpu && silent.state == TrialState::kTimeout;
  return (!needed_gpu || other.gpu == protocol::kNoGpu) &&
         (silent.setup.mode == Mode::kTrain || silent.setup.mode == other.mode);
}

bool lacks_memory_too(const Precedent& full, const TrialSetup& other) {
  TrialConfig known = full.setup;
  for (const char* name : {kBatchSize, kNumWorkers}) {
    if (other.params.contains(name) && full.used.contains(name) && !known.params.contains(kBatchScale))
      known.params.emplace(name, full.used.at(name));
  }
  return other.mode == full.setup.mode && other.gpu == known.gpu && other.resources == known.resources &&
         needs_as_much_memory(other, known, memory_that_ran_out(known, full.cause));
}

std::optional<NotRun> refuse_unsupported(const Precedent& known, const TrialSetup& other,
                                         const Strings& knobs) {
  if (const auto reason = known.facts.why_unsupported(name_of(other.mode)))
    return NotRun{TrialState::kSkipped, fmt::format("mode {} cannot work, because {}", other.mode, *reason)};
  for (const auto& knob : knobs) {
    const Json& value = other.params.at(knob);
    const bool changes_nothing = knob == kBatchScale || knob == kMicroBatchScale
                                     ? value == 1
                                     : known.used.contains(knob) && known.used.at(knob) == value;
    if (const auto reason = known.facts.why_unsupported(knob); reason && !changes_nothing)
      return NotRun{TrialState::kSkipped, fmt::format("{} cannot be set, because {}", knob, *reason)};
  }
  return std::nullopt;
}

}  // namespace

ProgramFacts ProgramFacts::in(const Json& provenance) {
  ProgramFacts facts;
  if (!provenance.is_object()) return facts;
  if (const Json read = provenance.value("read_params", Json()); read.is_boolean())
    facts.read_params = read.get<bool>();
  if (const Json reasons = provenance.value("unsupported", Json()); reasons.is_object()) {
    facts.unsupported.emplace();
    for (const auto& [name, reason] : reasons.items()) facts.unsupported->emplace(name, plain_text(reason));
  }
  for (const Json& name : provenance.value("unreceived", Json()))
    facts.unreceived.push_back(plain_text(name));
  if (const Json check = provenance.value("learning_check", Json()); check.is_string())
    facts.learning_check = check;
  return facts;
}

std::optional<std::string> ProgramFacts::why_unsupported(const std::string& name, const Json& value) const {
  if (!unsupported) return std::nullopt;
  auto found = unsupported->find(name == kBatchScale ? kBatchSize : name);
  if (found == unsupported->end()) found = unsupported->find(name + "=" + plain_text(value));
  return found == unsupported->end() ? std::nullopt : std::optional(found->second);
}

bool Precedent::gave_no_steps() const { return is_one_of(trial_flag::kNoSteps, flags); }

bool Precedent::ran_same_program(const TrialSetup& other) const {
  return choices_of_program(setup) == choices_of_program(other);
}

std::optional<NotRun> Precedent::rules_out(const TrialSetup& other, const Strings& knobs) const {
  if (!(shows_failure(*this) || shows_limits(*this)) || !ran_same_program(other)) return std::nullopt;
  const auto because = [&](TrialState new_state, std::string_view reason) {
    return NotRun{new_state, fmt::format("it was not run, since trial {} {}", trial, reason)};
  };
  if (gave_no_steps() && lacks_steps_too(*this, other)) return because(TrialState::kFailed, "gave no steps");
  if (is_one_of(trial_flag::kNeedsGpu, flags) && other.gpu == protocol::kNoGpu &&
      without_loader_knobs(setup) == without_loader_knobs(other))
    return because(TrialState::kSkipped, "showed that the program needs a GPU");
  if (state == TrialState::kOutOfMemory && lacks_memory_too(*this, other))
    return because(TrialState::kOutOfMemory, "ran out of memory on " + setup.gpu);
  if (was_declined(*this) && is_declined_too(*this, other))
    return because(TrialState::kSkipped, "was skipped: " + cause);
  return refuse_unsupported(*this, other, knobs);
}

void add_precedent(Precedents& precedents, Precedent precedent) {
  if (precedents.size() >= kMostPrecedents || is_one_of(trial_flag::kNotRun, precedent.flags)) return;
  const bool is_failure = shows_failure(precedent);
  const bool has_facts = precedent.state == TrialState::kDone || shows_limits(precedent);
  const auto shows_as_much = [&](const Precedent& earlier) {
    if (is_failure) return earlier.rules_out(precedent.setup, {}).has_value();
    return earlier.state == precedent.state && earlier.facts.unsupported == precedent.facts.unsupported &&
           earlier.facts.read_params == precedent.facts.read_params &&
           (!shows_limits(precedent) || earlier.ran_same_program(precedent.setup));
  };
  if ((is_failure || has_facts) && std::ranges::none_of(precedents, shows_as_much))
    precedents.push_back(std::move(precedent));
}

std::optional<NotRun> reason_not_to_run(const Precedents& precedents, const TrialSetup& setup,
                                        const Strings& knobs) {
  for (const Precedent& precedent : precedents) {
    if (auto not_run = precedent.rules_out(setup, knobs)) return not_run;
  }
  return std::nullopt;
}

bool reporter_measures(const Json& options) {
  return options.is_object() && options.value("attach", true) && !options.value("observe", false);
}

Strings reporter_knobs(const Json& options, const TrialSetup& setup, const Strings& placeholders,
                       const Precedents& precedents) {
  Strings knobs;
  if (!reporter_measures(options)) return knobs;
  for (const auto& knob : kLoaderKnobs) {
    if (!setup.params.contains(knob) || is_one_of(knob, placeholders)) continue;
    // A program that is told the global batch divides it by itself.
    if (knob == kBatchSize && is_one_of(kGlobalBatchSize, placeholders)) continue;
    const auto must_read_it = [&](const Precedent& known) {
      return known.facts.read_params == true && known.facts.why_unsupported(knob) &&
             known.ran_same_program(setup);
    };
    // Only the batch: more workers can be refused for what they would do to the data.
    if (knob != kBatchSize || std::ranges::none_of(precedents, must_read_it)) knobs.push_back(knob);
  }
  return knobs;
}

}  // namespace trawl
