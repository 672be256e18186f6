#include "orchestrator/plan/winners.h"

#include <cmath>

#include "common/text/output_pattern.h"
#include "common/trial/flags.h"
#include "orchestrator/plan/baseline.h"
#include "orchestrator/plan/confirm.h"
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
void name_ties(Winner& winner, std::vector<Winner> rivals, const Ranking& stage) {
  const auto score = [&](const Winner& candidate) { return stage.objective.score(candidate.figure); };
  std::ranges::sort(rivals, {}, [&](const Winner& rival) { return std::pair(-score(rival), rival.trial); });
  for (const Winner& rival : rivals) {
    const bool overlaps = stage.objective.seeks_speed() && interval_of(winner.rate) &&
                          interval_of(rival.rate) &&
                          (rival.figure > winner.figure || !differ_beyond_noise(*rival.rate, *winner.rate));
    if (rival.trial == winner.trial ||
        !(overlaps || is_within_tolerance(score(rival), score(rivals[0]), stage.tolerance)))
      continue;
    ++winner.ties;
    if (winner.tied_with.size() < kMostTiesNamed) winner.tied_with.push_back(rival.trial);
  }
}

// A card that is always busy may still be nearly empty, so only its occupancy can say that it is full.
bool leaves_room(const Trial& trial, const spec::Site& site) {
  constexpr double kMostlyIdle = 0.5;
  if (!trial.has_gpu()) return trial.figure("cpu_share").value_or(1) < kMostlyIdle;
  if (const auto occupancy = trial.figure(kOccupancyMetric)) return *occupancy < site.occupancy.good;
  return trial.figure("gpu_utilization").has_value();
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

std::optional<double> starting_rate(const Context& context, const store::Snapshot& snapshot) {
  for (std::size_t i = 0; i < snapshot.stages.size(); ++i) {
    const auto& decision = snapshot.stages[i].decision;
    if (context.sweep.stages[i].baseline && decision && !decision->winners.empty())
      return value_of(decision->winners[0].rate);
  }
  return std::nullopt;
}

// Puts the winners in the order in which they would finish the real job.
void rank_by_time_to_finish(const Context& context, const store::Snapshot& snapshot,
                            const std::vector<Trial>& outcomes, const std::optional<TrialConfig>& start,
                            store::StageDecided& decision) {
  auto& winners = decision.winners;
  const auto given = samples_of_work(context.sweep.work, winners, starting_rate(context, snapshot));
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
  // In a tie the user keeps their GPU type. Until it is confirmed, another needs only to be likely to be
  // sooner.
  if (const auto own = std::ranges::find(winners, start ? start->gpu : "", &Winner::gpu);
      own != winners.end() && own->rate && winners[0].rate) {
    constexpr double kShareOfMarginUntilConfirmed = 0.25;
    const spec::Stage& stage = context.sweep.stages[decision.stage];
    const double margin = std::hypot(own->rate->margin(), winners[0].rate->margin()) *
                          (stage.confirms ? 1 : kShareOfMarginUntilConfirmed);
    if (!is_clearly_sooner(time_to_finish(winners[0]), time_to_finish(*own), samples / winners[0].rate->value,
                           std::max(margin, stage.tolerance)))
      std::rotate(winners.begin(), own, own + 1);
  }
  decision.recommended = {winners[0].gpu};
  if (winners.size() > 1 && is_close_finish(time_to_finish(winners[0]), time_to_finish(winners[1]))) {
    decision.recommended.push_back(winners[1].gpu);
  }
}

// Without a stage that trains, the sweep would end as done with nothing measured.
bool can_be_passed_over(const Context& context, const std::vector<store::OpenedStage>& earlier,
                        const std::vector<Trial>& outcomes) {
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  const auto was_given_up = [&](const Trial& trial) {
    return is_one_of(trial.gpu, context.requests.cancelled_gpus);
  };
  if (stage.confirms || stage.names_slow_lines() || stage.looks_at_sharing() ||
      std::ranges::all_of(outcomes, was_given_up))
    return true;
  if (!are_all_skipped(outcomes)) return false;
  if (stage.mode != Mode::kTrain) return true;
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
  if (context.sweep.stages[earlier.size()].confirms) {
    decision.skipped = true;
    decision.note = "there is no baseline and winner to compare";
    return;
  }
  const auto skip_reason = fit_stage(context, earlier).skip_reason;
  decision.skipped = !has_gpus || skip_reason;
  decision.note = !has_gpus ? "the cluster has none of its GPU types"
                            : skip_reason.value_or("all of its configurations are excluded");
}

}  // namespace

Ranking ranking_of(const spec::Sweep& sweep, const spec::Stage& stage, const RunNoise& noise) {
  return {stage.objective, stage.tolerance, noise, sweep.work, stage.confirms};
}

Winner as_winner(const Configuration& configuration) {
  Winner winner{static_cast<const TrialConfig&>(configuration),
                configuration.id,
                configuration.swept,
                configuration.mean_figure,
                configuration.rate,
                configuration.repeats,
                configuration.total_runs};
  winner.epoch_samples = configuration.figure("epoch_samples");
  // An allocator keeps more than it needs where there is room.
  const auto allocated = configuration.figure("cuda.allocated_peak");
  winner.gpu_memory =
      allocated ? allocated : Objective::figure_of(kGpuMemoryMetric, configuration, configuration);
  winner.used = configuration.used;
  winner.samples_per_step = configuration.figure(kStepSamplesMetric);
  return winner;
}

std::vector<Winner> choose_winners(const Ranking& ranking, const std::vector<Trial>& outcomes,
                                   const std::function<Settings(const std::string& gpu)>& current) {
  std::map<std::string, std::vector<Configuration>> candidates;
  for (Configuration& candidate : fold_repeats(outcomes, ranking.objective, ranking.noise)) {
    if (candidate.can_win()) candidates[candidate.gpu].push_back(std::move(candidate));
  }
  std::vector<Winner> winners;
  for (auto& [gpu, list] : candidates) {
    // So that the choice among equals does not depend on the order in which they ran.
    std::ranges::stable_sort(list, {}, &Configuration::swept);
    const Settings settings = current ? current(gpu) : Settings::object();
    std::vector<Entrant> entrants;
    std::vector<Winner> all;
    for (const Configuration& one : list) {
      entrants.push_back(ranking.entrant(one, one, one.mean_figure, one.total_runs, settings));
      all.push_back(as_winner(one));
    }
    winners.push_back(all[ranking.winner(entrants)]);
    name_ties(winners.back(), std::move(all), ranking);
    winners.back().untried = static_cast<int>(std::ranges::count_if(outcomes, [&](const Trial& trial) {
      return trial.gpu == winners.back().gpu && trial.state == TrialState::kCancelled;
    }));
  }
  return winners;
}

std::vector<Winner> stage_winners(const Context& context, const std::vector<store::OpenedStage>& earlier,
                                  const std::vector<Trial>& outcomes, const RunNoise& noise) {
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  std::vector<Winner> winners =
      choose_winners(ranking_of(context.sweep, stage, noise), outcomes,
                     [&](const std::string& gpu) { return current_settings(context, earlier, gpu); });
  if (stage.confirms) return winners;
  for (Winner& winner : winners) {
    Settings chosen = inherited_settings(context, earlier, winner.gpu);
    chosen.update(winner.chosen);
    winner.chosen = chosen;
    winner.leaves_room = leaves_room(*std::ranges::find(outcomes, winner.trial, &Trial::id), context.site());
  }
  return winners;
}

store::StageDecided decide_stage(const Context& context, const store::Snapshot& snapshot) {
  const std::vector<store::OpenedStage> earlier(
      snapshot.stages.begin(),
      std::ranges::find_if(snapshot.stages, [](const auto& one) { return !one.decision; }));
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  const auto outcomes = skip_ineffective(context.sweep, earlier, earlier.size(), snapshot.outcomes.value());
  store::StageDecided decision{static_cast<int>(earlier.size()),
                               stage_winners(context, earlier, outcomes, snapshot.noise)};
  decision.late = snapshot.awaited;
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
  rank_by_time_to_finish(context, snapshot, outcomes,
                         starting_point(context, earlier, decision.winners[0].gpu), decision);
  if (stage.objective.metric != kRateMetric) {
    std::ranges::stable_sort(decision.winners, std::greater(),
                             [&](const Winner& winner) { return stage.objective.score(winner.figure); });
    if (!decision.winners[0].rate) decision.recommended = {decision.winners[0].gpu};
  }
  return decision;
}

}  // namespace trawl::plan
