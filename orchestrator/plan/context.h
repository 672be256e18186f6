#pragma once

#include <fmt/format.h>

#include "common/records/journal.h"
#include "orchestrator/plan/reuse.h"
#include "orchestrator/store/requests.h"
#include "orchestrator/store/waits.h"

namespace trawl::plan {

// One sweep on one of its clusters, at one moment. Everything in plan/ is a pure function of this and a
// Snapshot.
struct Context {
  const spec::Sweep& sweep;
  std::size_t position = 0;
  double now = 0;
  // Whether a job's journal can become visible here some time after the job has ended.
  bool files_can_lag = false;
  store::Requests requests;
  const Reusable* reusable = nullptr;
  // Given when a stage is to be decided: those that were imported, and those of the sweeps that it reuses.
  store::Waits other_waits;

  const spec::Cluster& cluster() const { return sweep.clusters[position]; }
  const spec::Site& site() const { return cluster().site; }

  std::string trial_id(std::int64_t number) const {
    return fmt::format("{}-{}{}", sweep.id, cluster().letter, number);
  }
  std::string job_name(int number) const {
    return fmt::format("trawl-{}-{}{}", sweep.id, cluster().letter, number);
  }

  template <typename Record>
  Json record(const Record& fields) const {
    return make_record(fields, now);
  }
};

}  // namespace trawl::plan
