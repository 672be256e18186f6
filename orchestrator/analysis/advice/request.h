// The scheduler's lines and the settings to paste, and their gain over where the user began.
#pragma once

#include "orchestrator/analysis/results/measured.h"

namespace trawl::analysis {

struct Gain {
  double ratio = 1;
  bool beyond_noise = false;
  double samples_per_s = 0;
  double baseline_samples_per_s = 0;
  std::string baseline_cluster;
  std::string baseline_gpu;
  std::string baseline_trial_id;

  TRAWL_JSON(Gain, ratio, beyond_noise, samples_per_s, baseline_samples_per_s, baseline_cluster, baseline_gpu,
             baseline_trial_id)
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
  std::string text;

  TRAWL_JSON(Request, cluster, gpu, trial_id, resources, directives, overrides, params, env, command, gain,
             text)
};

Request describe_request(const SweepResults& results, const Measured& chosen, double samples);

}  // namespace trawl::analysis
