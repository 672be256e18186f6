// How long the user's real job would take, from submission to its last sample.
#pragma once

#include "orchestrator/plan/charge.h"
#include "orchestrator/plan/waits.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/store/records.h"

namespace trawl::plan {

struct Forecast {
  // Each allocation's.
  store::JobPlanned job;
  ExpectedWait wait;
  // Staging the data and starting the program, in each allocation.
  double setup_s = 0;
  double run_s = 0;
  // Those that the walltime limit forces.
  double allocations = 1;
  // Each costs one more allocation. A mean, so not a whole number.
  double preemptions = 0;
  bool has_walltime_limit = false;
  bool has_queue = false;
  std::optional<Charge> hourly;

  // Then the total is only the least that it can take.
  bool wait_is_unknown() const { return has_queue && wait.count == 0; }
  double total_with_wait(double seconds) const {
    return (allocations + preemptions) * (seconds + setup_s) + run_s;
  }
  double total_s() const { return total_with_wait(wait.median.seconds); }
  double gpu_hours() const;
  // In the site's unit.
  std::optional<double> cost() const;
};

// Tuning can change the order of two that finish within a tenth of each other.
inline bool is_close_finish(double first_s, double second_s) { return second_s <= 1.1 * first_s; }

// That the first ends before the second, if each waits as past jobs did. Nothing unless both waits are known
// from past jobs, or there is no queue.
std::optional<double> chance_to_finish_first(const Forecast& first, const Forecast& second);

// For one measured configuration on one cluster.
class Forecaster {
 public:
  // `waits` must outlive it.
  Forecaster(const spec::Sweep& sweep, const spec::Site& site, const store::Winner& measured,
             const Measurements& measurements, const store::Waits& waits);

  Forecast forecast(double samples) const;

 private:
  const spec::Site* site_;
  const store::Waits* waits_;
  std::string gpu_;
  Resources needs_;
  double samples_per_s_;
  double setup_s_ = 0;
  // Where the scheduler put the sweep's own jobs.
  std::string usual_partition_;
  // By partition and class of walltime: the wait, and the rate of preemption.
  mutable std::map<std::pair<std::string, int>, std::pair<ExpectedWait, double>> queues_;
};

// The job as a wait that is still to come.
store::Wait as_wait(const spec::Site& site, const store::JobPlanned& job);

// One allocation for a job that wants that much time, or as much of it as the site allows.
store::JobPlanned real_job(const spec::Site& site, const std::string& gpu, Resources needs,
                           double wanted_time);

// Nothing if the work is not given, or is in epochs of unknown size. A time limit stands for what the
// baseline would do in it.
std::optional<double> samples_of_work(const Work& work, const std::vector<store::Winner>& measured,
                                      std::optional<double> starting_rate);
// What stands in for it then: what the fastest does in a day.
double samples_of_a_day(const std::vector<store::Winner>& measured);

}  // namespace trawl::plan
