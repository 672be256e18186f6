// A sweep's results by configuration, as advice and scaling reason about them.
#pragma once

#include "orchestrator/plan/forecast.h"
#include "orchestrator/plan/repeats.h"

namespace trawl::analysis {

struct Measured : plan::Configuration {
  const spec::Cluster* of_cluster = nullptr;
  const spec::Stage* of_stage = nullptr;

  double samples_per_s() const { return value_of(rate).value_or(0); }
  // Whether their intervals are apart.
  bool differs_from(const Measured& other) const {
    return rate && other.rate && !rate->overlaps(*other.rate);
  }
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
  // By flag: the trials that have it.
  std::map<std::string, Strings> flagged;
  // What was skipped, and what else the stages showed, as sentences.
  Strings remarks;

  const Measured* find(const std::string& trial) const;
  plan::Forecaster forecaster(const Measured& one) const;
  // "a100", and as much of " on narval" and " x 8 on 2 nodes" as is needed.
  std::string name(const Measured& one) const;
};

SweepResults gather_results(const store::Database& database, const spec::Sweep& sweep,
                            const store::Waits& waits);

// The user's real job.
struct RealWork {
  double samples = 0;
  // "given", "epochs", or "default" for what the fastest does in a day.
  std::string source;
};
RealWork real_work(const spec::Work& work, const std::vector<const Measured*>& among);

// The names of the parameters and variables in which they differ.
Strings differences(const Measured& one, const Measured& other);

}  // namespace trawl::analysis
