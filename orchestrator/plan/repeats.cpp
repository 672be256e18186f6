#include "orchestrator/plan/repeats.h"

#include <numeric>

#include "common/measure/rate.h"
#include "common/trial/flags.h"

namespace trawl::plan {

namespace {

constexpr int kWeightOfAResult = 3;

int weight_of(TrialState state) {
  if (state == TrialState::kOutOfMemory) return kWeightOfAResult + 1;
  if (state == TrialState::kDone) return kWeightOfAResult;
  return has_failed(state) ? 2 : state == TrialState::kPending ? 0 : 1;
}

}  // namespace

void Repeats::add(const store::Trial& trial, const Objective& objective) {
  trials_.push_back(trial.id);
  if (has_failed(trial.state)) ++failed_;
  if (const int weight = weight_of(trial.state); weight > weight_) {
    weight_ = weight;
    most_telling_ = trial.id;
  }
  const bool is_done = trial.state == TrialState::kDone;
  is_ruled_out_ = is_ruled_out_ || trial.state == TrialState::kOutOfMemory ||
                  trial.has_flag(trial_flag::kDiverged) ||
                  (is_done && objective.disqualification(trial, trial));
  if (!is_done) return;
  runs_ += trial.run_count();
  const Done done{Objective::figure_of(objective.metric, trial, trial).value_or(0), trial.id, trial.rate};
  const auto order = [](const Done& one) { return std::tie(one.figure, one.trial); };
  done_.insert(std::ranges::upper_bound(done_, order(done), {}, order), done);
}

const std::string& Repeats::representative() const {
  return weight_ == kWeightOfAResult ? done_[(done_.size() - 1) / 2].trial : most_telling_;
}

Configuration Repeats::fold(const store::Trial& representative, const RunNoise& noise) const {
  Configuration folded{representative, trials_, {}, static_cast<int>(done_.size()),
                       failed_,        runs_,   0,  is_ruled_out_};
  std::vector<double> rates;
  for (const Done& done : done_) {
    folded.mean_figure += done.figure / folded.repeats;
    if (!done.rate) continue;
    folded.runs.push_back(*done.rate);
    rates.push_back(done.rate->value);
  }
  if (const auto margin = mean_margin(rates); margin && folded.state == TrialState::kDone) {
    const double mean = std::accumulate(rates.begin(), rates.end(), 0.0) / static_cast<double>(rates.size());
    folded.rate = {mean, Interval{std::max(0.0, mean - *margin), mean + *margin}};
  } else {
    folded.rate = noise.widen(folded.rate, folded.run_count());
  }
  return folded;
}

std::vector<Configuration> fold_repeats(const std::vector<store::Trial>& trials, const Objective& objective,
                                        const RunNoise& noise) {
  std::map<std::int64_t, Repeats> repeats;
  for (const store::Trial& trial : trials) repeats[trial.configuration].add(trial, objective);
  std::vector<Configuration> folded;
  for (const store::Trial& trial : trials) {
    if (const Repeats& own = repeats[trial.configuration]; own.representative() == trial.id)
      folded.push_back(own.fold(trial, noise));
  }
  std::ranges::stable_sort(folded, {}, &Configuration::configuration);
  return folded;
}

}  // namespace trawl::plan
