// The scheduler's lines and the settings to paste, and their gain over where the user began.
#pragma once

#include "orchestrator/analysis/results/measured.h"

namespace trawl::analysis {

struct Gain {
  double ratio = 1;
  std::optional<Interval> ci95;
  bool beyond_noise = false;
  // Both rates are from fresh runs, made after the winner was chosen.
  bool confirmed = false;
  double samples_per_s = 0;
  double baseline_samples_per_s = 0;
  std::string baseline_cluster;
  std::string baseline_gpu;
  std::string baseline_trial_id;

  TRAWL_JSON(Gain, ratio, ci95, beyond_noise, confirmed, samples_per_s, baseline_samples_per_s,
             baseline_cluster, baseline_gpu, baseline_trial_id)
};

struct Request {
  std::string cluster;
  std::string gpu;
  std::string trial_id;
  Resources resources;
  Strings directives;
  Strings overrides;
  Json params;
  Json env;
  std::optional<std::string> command;
  std::optional<Gain> gain;
  // What differs from where the user began, with "gpu" for another type. Nothing with no baseline.
  std::optional<Settings> changes;
  // What else to know about it, as sentences.
  Strings notes;
  // Its rate, its gain and its notes.
  std::string text;
  Strings rate_and_gain;

  TRAWL_JSON(Request, cluster, gpu, trial_id, resources, directives, overrides, params, env, command, gain,
             changes, notes, text)
};

Request describe_request(const SweepResults& results, const Measured& chosen, const RealWork& work);

}  // namespace trawl::analysis
