// What the controller needs of a scheduler.
#pragma once

#include <memory>

#include "common/records/job_folder.h"
#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::scheduler {

inline constexpr double kPingTimeLimit = 20;
inline constexpr double kCommandTimeLimit = 90;
inline constexpr double kHistoryTimeLimit = 900;

struct Job {
  const store::OpenJob& state;
  JobFolder folder;

  const std::string& name() const { return state.plan.job; }
};

struct StartAfter {
  // Until any of these has ended; on PBS, all of them.
  Strings jobs;
  double delay = 0;
};

struct Submission {
  enum class Result {
    kAccepted,
    // It was not queued, and may be later: the user's queue is full, or the scheduler is down.
    kDeferred,
    kRejected,
    // It may have been queued.
    kUnknown
  };

  Result result = Result::kUnknown;
  std::string id;
  std::string cluster;
  // Why it was not accepted, or the site's notices if it was.
  std::string message;
  // It was deferred for a limit on how many jobs the user may queue.
  bool queue_is_full = false;
};

// One job as the scheduler has it. A job that was submitted twice is listed twice, under one name.
struct JobStatus {
  std::string name;
  std::string id;
  std::string cluster;
  // The latest is last. There is at least one.
  std::vector<store::AttemptObserved> attempts;
  bool live = true;
  // Why it ended, in the scheduler's words.
  std::string detail;
  // Why it will never start, if so.
  std::optional<std::string> hopeless;
  // The reason, if it is held for good since a node failed to start it.
  std::optional<std::string> held_after_failure;
  // The scheduler's word for its state, if trawl does not know it. It then counts as queued.
  std::optional<std::string> unknown_state;
};

struct Poll {
  std::vector<JobStatus> statuses;
  Strings notices;
};

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Fills in how the runner finds its way under this scheduler.
  virtual void describe(JobOrder& order) const = 0;
  virtual Submission submit(const Job& job, const StartAfter& after) = 0;
  // Asks about all the jobs at once. A job that is not listed is not in the queue. Throws Failure if the
  // scheduler did not answer, which says nothing about the jobs.
  virtual Poll poll(const std::vector<Job>& jobs) = 0;
  // The next poll shows whether it worked.
  virtual void cancel(const std::vector<JobStatus>& statuses) = 0;
  // What the scheduler would answer to the script. Nothing runs.
  virtual Submission try_script(const fs::path& script) = 0;
  // In how many seconds it expects that the script would start. Nothing runs. Throws Failure if it would
  // refuse the script, or cannot say.
  virtual double estimate_wait(const fs::path& script, double time_limit) = 0;
  // Of every user's jobs that it will show, and that became eligible since then. Throws Failure.
  virtual store::Waits past_waits(double since, double time_limit) = 0;
};

std::unique_ptr<Scheduler> make_scheduler(const spec::Sweep& sweep, const spec::Site& site);

// For Traits::connect.
template <typename BackEnd>
std::unique_ptr<Scheduler> connect(const spec::Site& site, const Environment& environment) {
  return std::make_unique<BackEnd>(site, environment);
}

// Throws BadInput if this machine cannot submit to the site, or its jobs could not write to the store.
void check_can_submit(const spec::Site& site, const fs::path& store);

}  // namespace trawl::scheduler
