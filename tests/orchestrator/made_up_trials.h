#pragma once

#include <fmt/format.h>

#include "orchestrator/store/trials.h"

namespace trawl {

// Of the stage "tune", which sweeps the batch size. Its interval reaches 1% to either side.
inline store::Trial trial_at(int number, int batch_size, double rate, const std::string& gpu = "a100") {
  const Json params = {{"batch_size", batch_size}};
  store::Trial trial{
      {.gpu = gpu, .params = params, .resources = {.gpus_per_node = 1}, .swept = params},
      {.state = TrialState::kDone, .rate = Estimate{rate, Interval{0.99 * rate, 1.01 * rate}}}};
  trial.id = fmt::format("s1-a{}", number);
  trial.sweep_id = "s1";
  trial.sweep = "demo";
  trial.cluster = "lab";
  trial.stage = "tune";
  trial.configuration = batch_size;
  trial.ended = number;
  return trial;
}

inline store::Trial trial_that(TrialState state, int number, int batch_size) {
  store::Trial trial = trial_at(number, batch_size, 0);
  trial.state = state;
  trial.rate.reset();
  if (!is_over(state)) trial.ended.reset();
  return trial;
}

}  // namespace trawl
