#include "orchestrator/plan/winners.h"

#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

#include "common/protocol.h"
#include "common/units.h"
#include "orchestrator/plan/expand.h"

namespace trawl::plan {
namespace {

using store::TrialOutcome;
using store::Winner;
using Repeats = std::vector<const TrialOutcome*>;

// Tuning can change the order of two types that are this close.
constexpr double kCloseRunnerUp = 0.10;

std::optional<double> metric_of(const TrialOutcome& trial, const std::string& metric) {
  if (metric == spec::kRateMetric) return trial.samples_per_s;
  if (const auto found = trial.measurements.find(metric); found != trial.measurements.end())
    return found->second;
  return metric == spec::kGpuMemoryMetric && trial.gpu == protocol::kNoGpu ? std::optional(0.0)
                                                                           : std::nullopt;
}

// Why a finished trial cannot win.
std::optional<std::string> disqualification(const TrialOutcome& trial, const spec::Objective& objective) {
  if (!metric_of(trial, objective.metric)) return fmt::format("it reported no metric '{}'", objective.metric);
  for (const auto& [metric, min, max] : objective.constraints) {
    const auto value = metric_of(trial, metric);
    if (!value) return fmt::format("it reported no metric '{}'", metric);
    if (*value < min.value_or(*value) || *value > max.value_or(*value))
      return fmt::format("its '{}' of {} was outside the objective's limits", metric, format_figure(*value));
  }
  return std::nullopt;
}

// In sorted order, so that rounding does not depend on the order of reading.
std::vector<double> sorted_values(const Repeats& repeats, const std::string& metric) {
  std::vector<double> values;
  for (const TrialOutcome* trial : repeats) values.push_back(metric_of(*trial, metric).value());
  std::ranges::sort(values);
  return values;
}

Winner summarise(Repeats repeats, const spec::Objective& objective) {
  std::ranges::sort(repeats, {}, [&](const TrialOutcome* trial) {
    return std::pair(metric_of(*trial, objective.metric), trial->id);
  });
  const TrialOutcome& middle = *repeats[(repeats.size() - 1) / 2];
  const std::vector<double> rates = sorted_values(repeats, spec::kRateMetric);
  const Json workers = middle.params.value("num_workers", Json());
  Winner candidate{.gpu = middle.gpu,
                   .trial = middle.id,
                   .chosen = middle.swept,
                   .resources = middle.resources,
                   .workers = workers.is_number() ? workers.get<double>() : 0,
                   .figure = boost::math::statistics::mean(sorted_values(repeats, objective.metric)),
                   .samples_per_s = boost::math::statistics::mean(rates),
                   .ci_low = middle.ci_low,
                   .ci_high = middle.ci_high,
                   .repeats = static_cast<int>(repeats.size()),
                   .epoch_samples = metric_of(middle, "epoch_samples")};
  if (const auto margin = mean_margin(rates)) {
    candidate.ci_low = std::max(0.0, candidate.samples_per_s - *margin);
    candidate.ci_high = candidate.samples_per_s + *margin;
  }
  return candidate;
}

// Higher is better.
double score(const Winner& candidate, const spec::Objective& objective) {
  return objective.maximize ? candidate.figure : -candidate.figure;
}

auto cost(const Winner& candidate) {
  return std::tuple(candidate.resources.cpus, candidate.resources.mem, candidate.workers);
}

std::string explain_no_winner(const spec::Stage& stage, const std::vector<TrialOutcome>& outcomes) {
  std::map<std::string, int> causes;
  for (const TrialOutcome& trial : outcomes) {
    ++causes[trial.state == trial_state::kDone
                 ? disqualification(trial, stage.objective).value_or("another repeat did not qualify")
                 : trial.cause];
  }
  const auto& [cause, count] =
      *std::ranges::max_element(causes, {}, [](const auto& entry) { return entry.second; });
  return fmt::format("{} of {}: {}", count, counted(static_cast<double>(outcomes.size()), "trial"), cause);
}

std::optional<double> samples_of_real_job(const spec::Work& work, const std::vector<Winner>& winners) {
  if (!work.epochs) return work.samples;
  const auto sized =
      std::ranges::find_if(winners, [](const Winner& winner) { return winner.epoch_samples.has_value(); });
  return sized == winners.end() ? std::nullopt
                                : std::optional(*work.epochs * sized->epoch_samples.value_or(0));
}

// Puts the winners in order of queue wait plus the run time of the real job.
void rank_by_time_to_finish(const Context& context, const store::Snapshot& snapshot,
                            store::StageDecided& decision) {
  auto& winners = decision.winners;
  const auto given = samples_of_real_job(context.sweep.work, winners);
  const double samples =
      given.value_or(kDay * std::ranges::max(winners, {}, &Winner::samples_per_s).samples_per_s);
  if (context.sweep.work.epochs && !given && winners.size() > 1) {
    decision.note =
        "the workload did not report epoch_samples, so GPU types were ranked for a day's work; give "
        "work.samples";
  }
  const auto time_to_finish = [&](const Winner& winner) {
    const auto found = snapshot.waits.find(winner.gpu);
    // Local jobs wait only for each other.
    std::vector<double> waits =
        found == snapshot.waits.end() || context.site().is_local() ? std::vector{0.0} : found->second;
    return boost::math::statistics::median(waits) + samples / winner.samples_per_s;
  };
  std::ranges::stable_sort(winners, {}, time_to_finish);
  decision.recommended = {winners[0].gpu};
  if (winners.size() > 1 && time_to_finish(winners[1]) <= (1 + kCloseRunnerUp) * time_to_finish(winners[0])) {
    decision.recommended.push_back(winners[1].gpu);
  }
}

}  // namespace

std::size_t keep_leanest_of_the_best(std::vector<Winner>& candidates, const spec::Stage& stage) {
  const auto scored = [&](const Winner& candidate) { return score(candidate, stage.objective); };
  const double best = scored(*std::ranges::max_element(candidates, {}, scored));
  std::erase_if(candidates, [&](const Winner& candidate) {
    return scored(candidate) < best - stage.tolerance * std::abs(best);
  });
  const std::size_t near_best = candidates.size();
  const auto least = cost(*std::ranges::min_element(candidates, {}, cost));
  std::erase_if(candidates, [&](const Winner& candidate) { return cost(candidate) != least; });
  return near_best;
}

std::vector<Winner> choose_winners(const spec::Stage& stage, const std::vector<TrialOutcome>& outcomes) {
  std::map<std::int64_t, Repeats> configurations;
  for (const TrialOutcome& trial : outcomes) configurations[trial.configuration].push_back(&trial);

  std::map<std::string, std::vector<Winner>> candidates;
  for (auto& [number, repeats] : configurations) {
    // A configuration that only sometimes fits is not one to recommend.
    const bool unfit = std::ranges::any_of(repeats, [&](const TrialOutcome* trial) {
      return trial->state == trial_state::kOutOfMemory ||
             (trial->state == trial_state::kDone && disqualification(*trial, stage.objective));
    });
    std::erase_if(repeats, [](const TrialOutcome* trial) { return trial->state != trial_state::kDone; });
    if (!unfit && !repeats.empty())
      candidates[repeats[0]->gpu].push_back(summarise(repeats, stage.objective));
  }

  std::vector<Winner> winners;
  for (auto& [gpu, list] : candidates) {
    const std::size_t near_best = keep_leanest_of_the_best(list, stage);
    const auto order = [&](const Winner& candidate) {
      return std::pair(-score(candidate, stage.objective), candidate.chosen);
    };
    winners.emplace_back(*std::ranges::min_element(list, {}, order)).ties = static_cast<int>(near_best) - 1;
    winners.back().untried = static_cast<int>(std::ranges::count_if(outcomes, [&](const TrialOutcome& trial) {
      return trial.gpu == winners.back().gpu && trial.state == trial_state::kCancelled;
    }));
  }
  return winners;
}

store::StageDecided decide_stage(const Context& context, const store::Snapshot& snapshot) {
  const std::vector<store::StageState> earlier(
      snapshot.stages.begin(),
      std::ranges::find_if(snapshot.stages, [](const auto& one) { return !one.decision; }));
  const spec::Stage& stage = context.sweep.stages[earlier.size()];
  const auto& outcomes = snapshot.outcomes.value();
  store::StageDecided decision{static_cast<int>(earlier.size()), choose_winners(stage, outcomes)};
  if (outcomes.empty()) {
    decision.skipped = snapshot.stages[earlier.size()].gpus.empty();
    decision.note =
        decision.skipped ? "the cluster has none of its GPU types" : "all of its configurations are excluded";
    return decision;
  }
  if (decision.winners.empty()) {
    decision.note = explain_no_winner(stage, outcomes);
    decision.jobs_failed = std::ranges::all_of(outcomes, [](const TrialOutcome& trial) {
      return !trial.ran && trial.state == trial_state::kFailed;
    });
    return decision;
  }
  for (Winner& winner : decision.winners) {
    spec::Settings chosen = inherited_settings(context, earlier, winner.gpu);
    chosen.update(winner.chosen);
    winner.chosen = chosen;
  }
  rank_by_time_to_finish(context, snapshot, decision);
  if (stage.objective.metric != spec::kRateMetric) {
    std::ranges::stable_sort(decision.winners, std::greater(),
                             [&](const Winner& winner) { return score(winner, stage.objective); });
  }
  return decision;
}

}  // namespace trawl::plan
