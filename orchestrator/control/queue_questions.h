// Asking a cluster's scheduler about waits, here or through SSH.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/store.h"
#include "orchestrator/store/waits.h"

namespace trawl::control {

// For a question that trawl asks by itself: how many seconds it may take. Such a question never asks the user
// to log in.
using Patience = std::optional<double>;

// Adds the scheduler's history to the store's, and returns what it listed. A cluster behind SSH keeps a copy,
// for the controllers that run there. Throws Failure.
store::Waits import_waits(const store::Store& store, const spec::Site& site, double since,
                          Patience patience = {});

struct StartEstimate {
  std::optional<double> wait_s;
  // Otherwise, why the scheduler would refuse the job or cannot say.
  std::string problem;

  TRAWL_JSON(StartEstimate, wait_s, problem)
};

// One for each job. Nothing is submitted.
std::vector<StartEstimate> estimate_starts(const spec::Site& site, const std::vector<store::JobPlanned>& jobs,
                                           Patience patience = {});

}  // namespace trawl::control
