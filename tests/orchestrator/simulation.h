// A sweep driven through the real planner, journals and database, with the scheduler and runner played by the
// test.
#pragma once

#include "common/records/journal.h"
#include "orchestrator/control/cluster_journal.h"
#include "orchestrator/plan/decide.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/store.h"
#include "tests/orchestrator/sweep_files.h"

namespace trawl {

inline spec::Sweep stamped(spec::Sweep sweep) {
  store::stamp_submission(sweep);
  return sweep;
}

class Simulation {
 public:
  // Nothing is a failed trial.
  using RateOf = std::function<std::optional<double>(const store::TrialPlanned&)>;

  explicit Simulation(const std::string& yaml, const std::string& site = kLabSite)
      : sweep(stamped(load(kAnyProgram + yaml, {}, site).sweep)),
        folder(store.add(sweep)),
        database(store::private_database(folder)),
        lease(control::Lease::acquire(folder.leases()).value()),
        ledger(folder, "lab", lease, database) {
    decide();
  }

  const store::Snapshot& snapshot() const { return ledger.snapshot(); }
  store::OpenJob job(std::size_t index = 0) const { return snapshot().jobs.at(index); }
  std::vector<store::TrialPlanned> trials_of(const store::OpenJob& state) const {
    return store::load_work(database, state.plan.job, state.work_items).trials;
  }

  void decide() {
    ledger.refresh();
    for (store::Records records; !(records = plan::decide(context, snapshot())).empty();)
      ledger.commit(records);
  }

  template <typename Record>
  void record(const Record& fields) {
    ledger.commit({context.record(fields)});
  }

  template <typename Record>
  void runner_writes(const Record& fields) {
    JournalWriter journal(folder.job("lab", fields.job).journal(fields.attempt));
    journal.append(context.record(fields));
    journal.flush();
    ledger.refresh();
  }

  void start(const store::OpenJob& state, double wait = 0) {
    const std::string id = std::to_string(5000 + state.plan.number);
    record(store::SubmissionChanged{state.plan.job, store::SubmissionState::kAccepted, id});
    record(store::AttemptObserved{.job = state.plan.job,
                                  .state = store::JobState::kRunning,
                                  .submitted = 1,
                                  .eligible = 1,
                                  .started = 1 + wait});
    runner_writes(AttemptStarted{state.plan.job, 1, id, 1 + wait, Json::object()});
  }

  void measure(const std::string& job_name, const std::string& trial, std::optional<double> rate,
               const Measurements& measurements = {}) {
    runner_writes(TrialStarted{job_name, 1, trial});
    TrialResult result{.state = TrialState::kFailed, .cause = "it broke", .measurements = measurements};
    if (rate) result = {.state = TrialState::kDone, .rate = Estimate{*rate}, .measurements = measurements};
    runner_writes(TrialEnded{result, job_name, 1, trial});
  }

  void leave(const store::OpenJob& state, store::JobState outcome) {
    record(store::JobLeft{state.plan.job, outcome});
    decide();
  }

  void run_to_the_end(const RateOf& rate, std::map<std::string, double> waits = {}) {
    while (!snapshot().finished) {
      const store::OpenJob state = job();
      if (!state.runner_started) start(state, waits[state.plan.gpu]);
      if (state.closed) record(store::JobLeft{state.plan.job, store::JobState::kCompleted});
      for (const auto& trial : trials_of(state)) measure(state.plan.job, trial.trial, rate(trial));
      decide();
    }
  }

  std::vector<store::Trial> results(const std::optional<std::string>& stage = {}) const {
    std::vector<store::Trial> trials;
    store::each_trial(database, sweep.id, [&](const store::Trial& trial) {
      if (!stage || trial.stage == *stage) trials.push_back(trial);
    });
    return trials;
  }

  // As `export` has it.
  Strings column(const char* name, const std::optional<std::string>& stage = {}) const {
    Strings values;
    for (const store::Trial& trial : results(stage)) values.push_back(plain_text(Json(trial).at(name)));
    return values;
  }

  store::ClusterProgress cluster() const { return store::list_clusters(database, sweep.id).at(0); }

  TemporaryFolder scratch;
  store::Store store{scratch.path() / "store"};
  spec::Sweep sweep;
  store::SweepFolder folder;
  store::Database database;
  control::Lease lease;
  control::ClusterJournal ledger;
  plan::Context context{.sweep = sweep, .now = 1000};
};

}  // namespace trawl
