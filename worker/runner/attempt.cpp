#include "worker/runner/attempt.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cmath>
#include <set>

#include "common/clock.h"
#include "common/journal.h"
#include "common/runner_records.h"
#include "common/units.h"
#include "worker/runner/process_tree.h"
#include "worker/runner/provenance.h"
#include "worker/runner/shared_files.h"
#include "worker/runner/signals.h"
#include "worker/runner/staging.h"
#include "worker/runner/trial.h"

namespace trawl::runner {
namespace {

constexpr double kQueuePollInterval = 0.1;

// Time to end a trial and write the journal before the scheduler's own limit.
double walltime_reserve(double walltime) { return std::min(kMinute, walltime / 10); }

class Attempt {
 public:
  Attempt(const JobFolder& folder, const JobOrder& order, double elapsed)
      : folder_(folder),
        order_(order),
        number_(free_number()),
        began_(wall_time() - elapsed),
        deadline_(order.walltime
                      ? steady_time() - elapsed + *order.walltime - walltime_reserve(*order.walltime)
                      : HUGE_VAL),
        files_(folder, number_, deadline_) {
    recall_finished_trials();
  }

  void run(const std::string& scheduler_id) {
    record(AttemptStarted{.scheduler_id = scheduler_id, .began = began_, .provenance = describe_node()});
    record(AttemptEnded{.departure = work_through_queue()});
    files_.make_durable();
  }

 private:
  int free_number() const {
    const auto restarts = to_number(environment_variable(order_.restarts_variable).value_or(""));
    int number = static_cast<int>(restarts.value_or(0)) + 1;
    while (fs::exists(folder_.journal(number))) ++number;
    return number;
  }

  void recall_finished_trials() {
    for (int earlier = 1; earlier < number_; ++earlier) {
      if (!fs::exists(folder_.journal(earlier))) continue;
      read_journal(folder_.journal(earlier), [&](const Json& record) {
        if (record["type"] == TrialEnded::kType) finished_.insert(record["trial"].get<std::string>());
      });
    }
  }

  template <typename Record>
  void record(Record record) {
    record.job = order_.name;
    record.attempt = number_;
    files_.record(make_record(record, wall_time()));
  }

  // Returns why it left.
  const char* work_through_queue() {
    for (int number = 1;; ++number) {
      const auto batch = await_batch(number);
      if (!batch) return departure::kSignal;
      if (batch->closes_queue()) return departure::kQueueClosed;
      for (const auto& trial : batch->trials) {
        if (finished_.contains(trial.id)) continue;
        if (termination_requested() || steady_time() + longest_trial_ > deadline_ ||
            !measure(*batch, trial)) {
          return termination_requested() ? departure::kSignal : departure::kWalltime;
        }
      }
    }
  }

  std::optional<Batch> await_batch(int number) {
    files_.make_durable();
    const double give_up = std::min(deadline_, steady_time() + order_.idle_limit);
    while (!termination_requested()) {
      if (steady_time() >= give_up) persist(deadline_, [&] { folder_.add_batch(number, {}); });
      if (auto batch = folder_.read_batch(number)) return batch;
      sleep_for(kQueuePollInterval);
    }
    return std::nullopt;
  }

  void print_heading(const std::string& text) {
    std::string line = fmt::format("==> {}\n", text);
    files_.node_log().write(line);
  }

  const StagedData& staged_data(const Batch& batch) {
    if (data_) return *data_;
    const double started = steady_time();
    print_heading("staging the data");
    data_.emplace(batch, files_.node_log(),
                  [this] { return !termination_requested() && steady_time() < deadline_; });
    record(DataStaged{.seconds = steady_time() - started});
    return *data_;
  }

  // False if the trial was interrupted.
  bool measure(const Batch& batch, const TrialOrder& trial) {
    TrialSetting setting{
        batch, trial, files_.node_log(), folder_.trial_folder(trial.id), files_.scratch(), deadline_, [this] {
          files_.tick();
        }};
    if (!batch.staging.sources.empty()) setting.data_folder = batch.staging.sources[0];
    std::optional<std::string> no_data;
    if (trial.staged) {
      setting.data_folder = staged_data(batch).folder();
      no_data = staged_data(batch).fault();
      // With a job to itself there may be time enough.
      if (termination_requested() || (steady_time() >= deadline_ && longest_trial_ > 0)) return false;
    }
    const double started = steady_time();
    print_heading(fmt::format("{} {}", trial.id, dump(trial.params)));
    record(TrialStarted{.trial = trial.id, .log_begin = files_.node_log().size()});
    auto result = no_data ? TrialEnded{.state = trial_state::kFailed, .cause = no_data} : run_trial(setting);
    if (!result) {
      if (termination_requested() || longest_trial_ > 0) return false;
      // It had the whole job to itself, so another job would not help.
      result = {.state = trial_state::kTimeout,
                .cause = fmt::format("it did not finish within a job of {}; raise resources.time",
                                     format_duration(order_.walltime.value_or(0)))};
    }
    if (order_.cut_by_budget && steady_time() >= deadline_ && result->state != trial_state::kDone) {
      result = {.state = trial_state::kCancelled, .cause = kBudgetSpent};
    }
    result->trial = trial.id;
    result->log_end = files_.node_log().size();
    longest_trial_ = std::max(longest_trial_, steady_time() - started);
    record(*result);
    return true;
  }

  const JobFolder& folder_;
  const JobOrder& order_;
  const int number_;
  const double began_;
  const double deadline_;
  SharedFiles files_;
  std::optional<StagedData> data_;
  std::set<std::string> finished_;
  double longest_trial_ = 0;
};

}  // namespace

void run_attempt(const JobFolder& folder, double elapsed) {
  const JobOrder order = folder.read_order();
  // A local job leads a session of its own, and that is its id.
  const std::string scheduler_id =
      environment_variable(order.id_variable).value_or(std::to_string(::getsid(0)));
  bool claimed = false;
  persist(steady_time() + kMinute, [&] { claimed = folder.claim(scheduler_id); });
  if (!claimed) {
    fmt::print("trawl-runner: job {} is a second copy of {}, so it has nothing to do\n", scheduler_id,
               order.name);
    return;
  }
  // Two benchmarks on one machine would slow each other, so a user's local jobs take turns.
  std::optional<File> turn;
  if (order.shares_machine) {
    turn.emplace(fs::temp_directory_path() / fmt::format("trawl-{}.lock", ::getuid()),
                 O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
    if (::flock(turn->descriptor(), LOCK_EX) != 0) throw_system_error("lock", turn->path());
    elapsed = 0;
  }
  watch_for_termination();
  adopt_orphans();
  Attempt(folder, order, elapsed).run(scheduler_id);
}

}  // namespace trawl::runner
