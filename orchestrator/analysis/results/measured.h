// A sweep's results by configuration, as advice and scaling reason about them.
#pragma once

#include <set>
#include "orchestrator/plan/forecast.h"
#include "orchestrator/plan/repeats.h"

namespace trawl::analysis {

struct Measured : plan::Configuration {
  const spec::Cluster* of_cluster = nullptr;
  const spec::Stage* of_stage = nullptr;

  double samples_per_s() const { return value_of(rate).value_or(0); }
  bool differs_from(const Measured& other) const {
    return rate && other.rate && differ_beyond_noise(*rate, *other.rate);
  }
  Settings settings() const { return all_settings(used); }
  // As a starting point: it is not on the GPU type that the user's job script asks for.
  bool stands_in() const {
    return of_cluster->fits_protocol && !of_cluster->starting_gpu.empty() && gpu != of_cluster->starting_gpu;
  }
  // Whether they ran the same settings in the same place.
  bool is_twin_of(const Measured& other) const;
};

struct SweepResults {
  const spec::Sweep& sweep;
  const store::Database& database;
  const store::Waits& waits;
  // Those that have a rate, in the order of clusters and stages. None is from a profiled stage.
  std::vector<Measured> measured;
  // By cluster and GPU type: why a type that was to train has no result.
  std::map<std::pair<std::string, std::string>, std::string> unmeasured;
  // By cluster and GPU type: the parameters of trials that ran out of memory.
  std::map<std::pair<std::string, std::string>, std::vector<Json>> too_large;
  // By cluster and GPU type: the types that a stage has gone on without, and whose jobs are still waiting.
  std::set<std::pair<std::string, std::string>> late;
  // By cluster, stage and GPU type: where some trials were cancelled or have yet to end.
  std::set<std::tuple<std::string, std::string, std::string>> cut_short;
  // By flag: the trials that have it.
  std::map<std::string, Strings> flagged;
  // What was skipped, and what else the stages showed, as sentences.
  Strings remarks;

  const Measured* find(const std::string& trial) const;
  // Where the user began, for comparison with `chosen`: afresh if that was confirmed. Null with no baseline.
  const Measured* start_for(const Measured& chosen) const;
  plan::Forecaster forecaster(const Measured& one) const;
  // "a100", and as much of " on narval" and " x 8 on 2 nodes" as is needed.
  std::string name(const Measured& one) const;
};

SweepResults gather_results(const store::Database& database, const spec::Sweep& sweep,
                            const store::Waits& waits);

// The user's real job.
struct RealWork {
  double samples = 0;
  // "given", "epochs", "time_limit" for what the baseline does in the job script's, or "default" for what the
  // fastest does in a day.
  std::string source;

  bool is_known() const { return source != "default"; }
};
RealWork real_work(const SweepResults& results, const std::vector<const Measured*>& among);

// The names of the parameters and variables in which they differ.
Strings differences(const Measured& one, const Measured& other);

}  // namespace trawl::analysis
