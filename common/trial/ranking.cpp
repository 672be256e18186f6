#include "common/trial/ranking.h"

#include <algorithm>

#include "common/text/units.h"

namespace trawl {

namespace {

// A change goes on to be confirmed, so until then it needs only to be the likelier.
constexpr double kErrorsToChange = 0.5;

// The share of the real job's time that is left for training, once its model has been compiled.
double share_for_training(const Work& work, const TrialResult& result, double rate) {
  const double compiling = result.figure("compile_s").value_or(0);
  if (compiling <= 0 || rate <= 0) return 1;
  const auto epoch = result.figure("epoch_samples");
  const double training = work.samples           ? *work.samples / rate
                          : work.epochs && epoch ? *work.epochs * *epoch / rate
                                                 : work.seconds.value_or(kDay);
  return training / (training + compiling);
}

}  // namespace

Cost cost_of(const TrialConfig& config, const Json& used) {
  const Resources& resources = config.resources;
  const int ranks = resources.ranks();
  const Json workers =
      config.params.value(kNumWorkers, used.is_object() ? used.value(kNumWorkers, Json()) : Json());
  return {resources.cpus * ranks, resources.mem ? std::optional(*resources.mem * ranks) : std::nullopt,
          workers.is_number() ? workers.get<double>() : 0, resources.gpus()};
}

Entrant Ranking::entrant(const TrialConfig& config, const TrialResult& result, double figure, int runs,
                         const Settings& current) const {
  const Settings changes = changes_from(current, config.swept);
  // Half precision with loss scaling is the larger change, so bf16 wins a tie with it.
  Entrant entrant{objective.score(figure), 0, cost_of(config, result.used),
                  static_cast<int>(changes.size()) + (changes.value(kPrecision, Json()) == "fp16" ? 1 : 0)};
  if (confirms) entrant.cost.workers = 0;
  if (!objective.seeks_speed()) return entrant;
  entrant.score *= share_for_training(work, result, figure);
  entrant.error =
      confirms ? noise.widen(result.rate, runs).value_or(Estimate{}).margin() : noise.standard_error(runs);
  return entrant;
}

double Ranking::lead(const Entrant& winner, const Entrant& rival) const {
  const double gap = (winner.score - rival.score) / std::max(std::abs(winner.score), 1e-300);
  if (winner.burden() == rival.burden()) return gap;
  return winner.burden() < rival.burden() ? gap + tolerance : gap - tolerance;
}

std::size_t Ranking::winner(const std::vector<Entrant>& entrants) const {
  const Entrant& best = *std::ranges::max_element(entrants, {}, &Entrant::score);
  const Entrant* chosen = &best;
  for (const Entrant& one : entrants) {
    // In a stage that confirms, the errors are whole margins.
    const double doubt = (confirms ? 1 : kErrorsToChange) * std::hypot(one.error, best.error);
    const bool is_as_good =
        is_within_tolerance(one.score, best.score, tolerance) ||
        (one.changes < best.changes && one.score * std::exp(doubt) >= best.score && doubt > 0);
    if (is_as_good && std::tuple(one.burden(), -one.score) < std::tuple(chosen->burden(), -chosen->score))
      chosen = &one;
  }
  return static_cast<std::size_t>(chosen - entrants.data());
}

}  // namespace trawl
