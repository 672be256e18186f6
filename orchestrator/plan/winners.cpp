#include "orchestrator/plan/winners.h"

#include <cmath>

#include "common/text/output_pattern.h"
#include "common/trial/flags.h"
#include "orchestrator/plan/baseline.h"
#include "orchestrator/plan/effect.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/plan/fit.h"
#include "orchestrator/plan/forecast.h"
#include "orchestrator/plan/stage_notes.h"

namespace trawl::plan {
namespace {

using store::Trial;
using store::Winner;

constexpr std::size_t kMostTiesNamed = 20;

// Within the tolerance of the best, or with an interval that meets the winner's.
void name_ties(Winner& winner, std::vector<Winner> rivals, const spec::Stage& stage) {
  const auto score = [&](const Winner& candidate) { return stage.objective.score(candidate.figure); };
  std::ranges::sort(rivals, {}, [&](const Winner& rival) { return std::pair(-score(rival), rival.trial); });
  for (const Winner& rival : rivals) {
    const bool overlaps = stage.objective.seeks_speed() && interval_of(winner.rate) &&
                          interval_of(rival.rate) && rival.rate->high() >= winner.rate->low();
    if (rival.trial == winner.trial ||
        !(overlaps || is_within_tolerance(score(rival), score(rivals[0]), stage.tolerance)))
      continue;
    ++winner.ties;
    if (winner.tied_with.size() < kMostTiesNamed) winner.tied_with.push_back(rival.trial);
  }
}

bool are_all_skipped(const std::vector<Trial>& outcomes) {
  return std::ranges::all_of(outcomes,
                             [](const Trial& trial) { return trial.state == TrialState::kSkipped; });
}

std::string explain_no_winner(const spec::Stage& stage, const std::vector<Trial>& outcomes) {
  // The trials that were not run for it would outnumber it.
  for (const Trial& trial : outcomes) {
    const bool rules_out_others = trial.has_flag(trial_flag::kNoSteps) ||
                                  (trial.has_flag(trial_flag::kNeedsGpu) && are_all_skipped(outcomes));
    if (rules_out_others) return trial.cause.value_or("");
  }
  std::map<std::string, int> causes;
  for (const Trial& trial : outcomes) {
    ++causes[trial.state == TrialState::kDone
                 ? stage.objective.disqualification(trial, trial).value_or("another repeat did not qualify")
                 : trial.cause.value_or("")];
  }
  const auto& [cause, count] =
      *std::ranges::max_element(causes, {}, [](const auto& entry) { return entry.second; });
  return fmt::format("{} of {}: {}", count, counted(outcomes.size(), "trial"), cause);
}

// Puts the winners in the order in which they would finish the real job.
void rank_by_time_to_finish(const Context& context, const store::Snapshot& snapshot,
                            const std::vector<Trial>& outcomes, store::StageDecided& decision) {
  auto& winners = decision.winners;
  const auto given = samples_of_work(context.sweep.work, winners);
  const double samples = given.value_or(samples_of_a_day(winners));
  if (context.sweep.work.epochs && !given && winners.size() > 1) {
    decision.note =
        "the workload did not report epoch_samples, so GPU types were ranked for a day's work; give "
        "work.samples";
  }
  const store::Waits waits = store::combine_waits(snapshot.waits, context.other_waits);
  std::map<std::string, double> totals;
  for (const Winner& winner : winners) {
    const Measurements& measurements = std::ranges::find(outcomes, winner.trial, &Trial::id)->measurements;
    totals[winner.gpu] =
        Forecaster(context.sweep, context.site(), winner, measurements, waits).forecast(samples).total_s();
  }
  const auto time_to_finish = [&](const Winner& winner) { return totals.at(winner.gpu); };
  std::ranges::stable_sort(winners, {}, time_to_finish);
  decision.recommended = {winners[0].gpu};
  if (winners.size() > 1 && is_close_finish(time_to_finish(winners[0]), time_to_finish(winners[1]))) {
    decision.recommended.push_back(winners[1].gpu);
  }
}

// Without a stage that trains, the sweep would end as done with nothing measured.
bool can_be_passed_over(const Context& context, const std::vector<store::OpenedStage>& earlier,
                        const std::vector<Trial>& outcomes) {
  if (!are_all_skipped(outcomes)) return false;
  if (context.sweep.stages[earlier.size()].mode != Mode::kTrain) return true;
  const bool had_no_effect =
      std::ranges::all_of(outcomes, [](const Trial& trial) { return trial.has_flag(trial_flag::kNoEffect); });
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    const auto& decision = earlier[i].decision;
    if (context.sweep.stages[i].mode == Mode::kTrain && decision && !decision->winners.empty())
      return context.cluster().fits_protocol || had_no_effect;
  }
  return false;
}

void explain_empty_stage(const Context& context, const std::vector<store::OpenedStage>& earlier,
                         bool has_gpus, store::StageDecided& decision) {
  const auto skip_reason = fit_stage(context, earlier).skip_reason;
  decision.skipped = !has_gpus || skip_reason;
  decision.note = !has_gpus ? "the cluster has none of its GPU types"
                            : skip_reason.value_or("all of its configurations are excluded");
}

}  // namespace

void keep_contenders(std::vector<Winner>& candidates, const spec::Stage& stage) {
  keep_leanest_of_the_best(
      candidates, stage.tolerance, [&](const Winner& one) { return stage.objective.score(one.figure); },
      [](const Winner& one) { return cost_of(one); });
}

Winner as_winner(const Configuration& configuration) {
  Winner winner{static_cast<const TrialConfig&>(configuration),
                configuration.id,
                configuration.swept,
                configuration.mean_figure,
                configuration.rate,
                configuration.repeats};
  winner.epoch_samples = configuration.figure("epoch_samples");
  // An allocator keeps more than it needs where there is room.
  const auto allocated = configuration.figure("cuda.allocated_peak");
  winner.gpu_memory =
      allocated ? allocated : Objective::figure_of(kGpuMemoryMetric, configuration, configuration);
  winner.used = configuration.used;
  winner.samples_per_step = configuration.figure(kStepSamplesMetric);
  return winner;
}

std::vector<Winner> choose_winners(const spec::Stage& stage, const std::vector<Trial>& outcomes) {
  std::map<std::string, std::vector<Winner>> candidates;
  for (const Configuration& candidate : fold_repeats(outcomes, stage.objective)) {
    if (candidate.can_win()) candidates[candidate.gpu].push_back(as_winner(candidate));
  }

  std::vector<Winner> winners;
  for (auto& [gpu, list] : candidates) {
    std::vector<Winner> all = list;
    keep_contenders(list, stage);
    const auto order = [&](const Winner& candidate) {
      return std::pair(-stage.objective.score(candidate.figure), candidate.chosen);
    };
    name_ties(winners.emplace_back(*std::ranges::min_element(list, {}, order)), std::move(all), stage);
    winners.back().untried = static_cast<int>(std::ranges::count_if(outcomes, [&](const Trial& trial) {
      return trial.gpu == winners.back().gpu && trial.state == TrialState::kCancelled;
    }));
  }
  return winners;
}

std::vector<Winner> stage_winners(const Context& context, const std::vector<store::OpenedStage>& earlier,
                                  const std::vector<Trial>& outcomes) {
  std::vector<Winner> winners = choose_winners(context.sweep.stages[earlier.size()], outcomes);
  for (Winner& winner : winners) {
    Settings chosen = inherited_settings(context, earlier, winner.gpu);
    chosen.update(winner.chosen);
    winner.chosen = chosen;
  }
  return winners;
}

store::StageDecided decide_stage(const Context& context, const store::Snapshot& snapshot) {
  const std::vector<store::OpenedStage> earlier(
      snapshot.stages.begin(),
      std::ranges::find_if(snapshot.stages, [](const auto& one) { return !one.decision; }));
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  const auto outcomes = skip_ineffective(context.sweep, earlier, earlier.size(), snapshot.outcomes.value());
  store::StageDecided decision{static_cast<int>(earlier.size()), stage_winners(context, earlier, outcomes)};
  if (outcomes.empty()) {
    explain_empty_stage(context, earlier, !snapshot.stages[earlier.size()].gpus.empty(), decision);
    return decision;
  }
  const auto has_won = [](const store::OpenedStage& one) {
    return one.decision && !one.decision->winners.empty();
  };
  const bool gives_steps = !decision.winners.empty() || std::ranges::any_of(earlier, has_won);
  for (const Trial& trial : outcomes) {
    const bool is_outdated = gives_steps && trial.has_flag(trial_flag::kNoSteps);
    if (!is_outdated && (trial.ran || trial.state == TrialState::kDone))
      add_precedent(decision.precedents, trial.as_precedent(stage.mode));
  }
  judge_baseline(stage, outcomes, decision);
  decision.remarks = notes_on_stage(context, outcomes, decision);
  if (decision.winners.empty()) {
    decision.note = explain_no_winner(stage, outcomes);
    decision.skipped = can_be_passed_over(context, earlier, outcomes);
    decision.jobs_failed = std::ranges::all_of(
        outcomes, [](const Trial& trial) { return !trial.ran && trial.state == TrialState::kFailed; });
    return decision;
  }
  rank_by_time_to_finish(context, snapshot, outcomes, decision);
  if (stage.objective.metric != kRateMetric) {
    std::ranges::stable_sort(decision.winners, std::greater(),
                             [&](const Winner& winner) { return stage.objective.score(winner.figure); });
    if (!decision.winners[0].rate) decision.recommended = {decision.winners[0].gpu};
  }
  return decision;
}

}  // namespace trawl::plan
