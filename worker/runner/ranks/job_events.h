// The events of all ranks, as those of one job: its step is done when the last rank has done it.
#pragma once

#include "worker/runner/trial/events.h"

namespace trawl::runner {

struct RankEvents {
  EventReader reader;
  // The number, from 0, of the first of `reader.steps`.
  std::int64_t first_step = 0;
  // Its own part of the job's steps. Empty if it is the only rank.
  StepLog log;
  // How much less time than the job it has taken so far.
  double lead = 0;
  double fault_seen = 0;

  std::int64_t steps_read() const { return first_step + std::ssize(reader.steps); }
};

class JobEvents {
 public:
  // If the ranks are not `certain`, the program launches its own, and they are those that report.
  JobEvents(int ranks, bool certain, bool measures_steps, Reported& job);

  void take(int rank, std::string_view lines);
  // Brings the job's report up to date.
  void merge(bool is_over = false);
  void stop_measuring();

  const std::map<int, RankEvents>& ranks() const { return ranks_; }
  // Those whose steps make the job's.
  const std::vector<int>& members() const { return members_; }
  // Only rank 0 reports, and stands for all.
  bool assumes_ranks() const { return certain_ && expected_ > 1 && members_.size() == 1; }
  // How often the steps so far have been forgotten.
  int restarts() const { return restarts_; }
  // Of the rank that is furthest.
  std::int64_t step_events() const;
  // Since when, on the steady clock, some rank's steps have been waited for.
  std::optional<double> waiting_since() const;

 private:
  RankEvents& rank(int number);
  std::vector<int> choose_members(bool is_over) const;
  void start_again(std::vector<int> members);
  // False while its steps are from before another rank's restart.
  bool is_current(const RankEvents& events) const { return events.reader.restarts() == restarts_; }
  void merge_step();
  void merge_facts();
  void merge_last_facts();
  double scale() const { return assumes_ranks() ? expected_ : 1; }

  int expected_;
  bool certain_;
  bool measures_steps_;
  Reported& job_;
  std::map<int, RankEvents> ranks_;
  std::vector<int> members_;
  std::int64_t next_step_ = 0;
  int restarts_ = 0;
  std::optional<double> first_step_seen_;
};

}  // namespace trawl::runner
