#include "orchestrator/plan/stage_notes.h"

#include <set>

#include "common/trial/flags.h"
#include "orchestrator/spec/sweep/own_program.h"

namespace trawl::plan {
namespace {

using Outcomes = std::vector<store::Trial>;

constexpr std::size_t kMostNamesNoted = 10;

void note_skipped_trials(const spec::Stage& stage, const Outcomes& outcomes, Strings& notes) {
  const auto first = std::ranges::find(outcomes, TrialState::kSkipped, &store::Trial::state);
  // The advice lists the rungs of a ladder.
  if (first == outcomes.end() || stage.ladder) return;
  const auto count = std::ranges::count(outcomes, TrialState::kSkipped, &store::Trial::state);
  notes.push_back(fmt::format("Stage '{}' left out {} of {}{} on {}: {}.", stage.name, count,
                              counted(outcomes.size(), "trial"), count > 1 ? ", the first" : ",", first->gpu,
                              first->cause.value_or("")));
}

void note_divergence(const spec::Stage& stage, const Outcomes& outcomes, Strings& notes) {
  const auto has_diverged = [](const auto& trial) { return trial.has_flag(trial_flag::kDiverged); };
  const auto first = std::ranges::find_if(outcomes, has_diverged);
  if (first == outcomes.end()) return;
  notes.push_back(fmt::format("In stage '{}', the loss diverged in {}, which cannot win ({}).", stage.name,
                              counted(std::ranges::count_if(outcomes, has_diverged), "trial"),
                              trim(first->gpu + " " + describe_settings(first->swept))));
}

void note_failed_baseline(const Outcomes& outcomes, const store::StageDecided& decision, Strings& notes) {
  std::set<std::string> told;
  for (const store::Winner& winner : decision.winners) told.insert(winner.gpu);
  for (const store::Trial& trial : outcomes) {
    if (trial.ran && trial.state != TrialState::kSkipped && trial.cause && told.insert(trial.gpu).second)
      notes.push_back(fmt::format("The baseline failed on {}: {}.", trial.gpu, *trial.cause));
  }
}

// A parameter that only some variants take is no mistake.
void note_unreceived(const spec::Cluster& cluster, const spec::Stage& stage, const Outcomes& outcomes,
                     Strings& notes) {
  std::optional<Strings> names;
  for (const store::Trial& trial : outcomes) {
    if (trial.state != TrialState::kDone) continue;
    if (!names) names = trial.facts.unreceived;
    std::erase_if(*names, [&](const std::string& name) { return !is_one_of(name, trial.facts.unreceived); });
  }
  if (!names) return;
  names->resize(std::min(names->size(), kMostNamesNoted));
  for (const auto& name : *names) {
    Strings others = spec::placeholders_of(cluster, stage);
    if (spec::is_attached_to(cluster.workload) && !is_one_of(name, kLoaderKnobs))
      std::ranges::copy(kLoaderKnobs, std::back_inserter(others));
    notes.push_back(fmt::format(
        "The program never received '{0}', so its value made no difference. Put {{{{{0}}}}} in the "
        "command{1}.",
        name, others.empty() ? "" : fmt::format(", or correct the name ({})", suggest(name, others))));
  }
}

}  // namespace

Strings notes_on_stage(const Context& context, const Outcomes& outcomes,
                       const store::StageDecided& decision) {
  const spec::Stage& stage = context.sweep.stages[decision.stage];
  Strings notes;
  if (!decision.winners.empty()) {
    note_skipped_trials(stage, outcomes, notes);
    note_divergence(stage, outcomes, notes);
  }
  if (stage.baseline && !decision.program_is_broken) note_failed_baseline(outcomes, decision, notes);
  note_unreceived(context.cluster(), stage, outcomes, notes);
  return notes;
}

}  // namespace trawl::plan
