#include "worker/runner/job/attempt.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cmath>
#include <set>

#include "common/os/clock.h"
#include "common/records/journal.h"
#include "common/records/runner_records.h"
#include "common/text/units.h"
#include "common/trial/flags.h"
#include "worker/runner/job/provenance.h"
#include "worker/runner/job/shared_files.h"
#include "worker/runner/job/trial_executor.h"
#include "worker/runner/process/process_tree.h"
#include "worker/runner/process/signals.h"
#include "worker/runner/trial/file_tail.h"
#include "worker/runner/trial/parameter_routes.h"

namespace trawl::runner {
namespace {

constexpr double kQueuePollInterval = 0.1;

// Time to end a trial and write the journal before the scheduler's own limit.
double walltime_reserve(double walltime) { return std::min(kMinute, walltime / 10); }

std::optional<Revision> revision_in(const Run& run) {
  const TrialOrder& order = run.order;
  if (!run.chosen && run.number == 1) return std::nullopt;
  return Revision{order.swept, order.params, order.env, order.resources.cpus, order.resources.mem};
}

void learn_about_program(WorkItem& work, const TrialOrder& trial, const TrialEnded& result) {
  if (result.state == TrialState::kDone && !std::exchange(work.has_result, true))
    std::erase_if(work.precedents, [](const Precedent& known) { return known.gave_no_steps(); });
  Precedent precedent =
      Precedent::of(trial.id, setup_of(work, trial), result, ProgramFacts::in(result.provenance));
  // Within a stage, the selector knows which batches are too large.
  if (result.state != TrialState::kOutOfMemory && !(work.has_result && precedent.gave_no_steps()))
    add_precedent(work.precedents, std::move(precedent));
}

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
        files_(folder, number_, deadline_),
        executor_(folder, files_, deadline_, order.shares_machine) {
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
        if (record["type"] == TrialsUnused::kType) {
          for (const auto& id : record.get<TrialsUnused>().trials) unused_.insert(id);
        } else if (record["type"] == TrialEnded::kType) {
          const TrialEnded result = record;
          if (result.run == 1 || replaces_first_result(result.state)) earlier_results_[result.trial] = result;
        }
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
  Departure work_through_queue() {
    for (int number = 1;; ++number) {
      auto work = await_work(number);
      if (!work) return Departure::kSignal;
      if (work->closes_queue()) return Departure::kQueueClosed;
      // The controller closes a queue only when it no longer wants the trials in it.
      if (const auto next = folder_.read_work(number + 1); next && next->closes_queue()) continue;
      // A job can have trials with no GPU beside those on its own.
      Strings gpus;
      for (const auto& trial : work->trials) {
        if (!is_one_of(trial.gpu, gpus)) gpus.push_back(trial.gpu);
      }
      for (const auto& gpu : gpus) {
        if (!work_through(*work, selector_for(*work, gpu)))
          return termination_requested() ? Departure::kSignal : Departure::kWalltime;
      }
    }
  }

  TrialSelector selector_for(const WorkItem& work, const std::string& gpu) const {
    std::vector<KnownTrial> known;
    std::ranges::copy_if(work.rules.known, std::back_inserter(known),
                         [&](const KnownTrial& trial) { return trial.order.gpu == gpu; });
    std::deque<TrialOrder> open;
    for (const auto& trial : work.trials) {
      if (trial.gpu != gpu || unused_.contains(trial.id)) continue;
      if (const auto earlier = earlier_results_.find(trial.id); earlier != earlier_results_.end()) {
        const auto& revision = earlier->second.revision;
        known.push_back({revision ? with_settings(trial, revision->swept) : trial, earlier->second,
                         ProgramFacts::in(earlier->second.provenance)});
        if (revision) known.back().order.params = revision->params;
      } else {
        open.push_back(trial);
      }
    }
    return {work.rules, gpu, std::move(open), known, longest_trial_ == 0};
  }

  // False if the job must end first.
  bool work_through(WorkItem& work, TrialSelector selector) {
    for (auto run = selector.next(); run;) {
      const bool has_time = !termination_requested() && steady_time() + longest_trial_ <= deadline_;
      auto result = has_time ? measure(work, *run) : std::nullopt;
      if (!result) return false;
      learn_about_program(work, run->order, *result);
      selector.learn(*run, *result);
      run = selector.next();
      result->more_to_come = run && run->number > 1;
      record(*result);
    }
    if (!selector.unused().empty()) record(TrialsUnused{.trials = selector.unused()});
    return true;
  }

  std::optional<WorkItem> await_work(int number) {
    files_.make_durable();
    const double give_up = std::min(deadline_, steady_time() + order_.idle_limit);
    while (!termination_requested()) {
      if (steady_time() >= give_up) persist(deadline_, [&] { folder_.add_work(number, {}); });
      if (auto work = folder_.read_work(number)) return work;
      sleep_for(kQueuePollInterval);
    }
    return std::nullopt;
  }

  // Switches that may come to be advised are checked once on each GPU type.
  std::optional<TrialEnded> measure_with_switches(WorkItem& work, Run& run) {
    const Json switches = switches_of(work, run.order);
    const Json key = {run.order.gpu, switches};
    const auto is_swept = [&](const auto& name) {
      return switches.contains(name) && run.order.swept.contains(name);
    };
    run.checks_learning = run.number == 1 && work.mode == Mode::kTrain && !work.rules.confirms &&
                          work.profile.is_null() && std::ranges::any_of(kSwitches, is_swept) &&
                          !learning_checks_.contains(key);
    auto result = executor_.measure(work, run);
    if (!result) return result;
    ProgramFacts facts = ProgramFacts::in(result->provenance);
    work.reads_params = work.reads_params || facts.read_params == true;
    // The program has turned out to take them itself.
    if (switches_of(work, run.order) != switches) return measure_with_switches(work, run);
    if (facts.learning_check) learning_checks_[key] = *facts.learning_check;
    if (learning_checks_.contains(key) && result->rate)
      result->provenance["learning_check"] = learning_checks_[key];
    return result;
  }

  // Nothing if the trial was interrupted.
  std::optional<TrialEnded> measure(WorkItem& work, Run& run) {
    const TrialOrder& trial = run.order;
    const auto not_run =
        run.number > 1 ? std::nullopt
                       : reason_not_to_run(work.precedents, setup_of(work, trial), knobs_of(work, trial));
    if (const auto seconds = not_run ? std::nullopt : executor_.stage_data(work, trial)) {
      staging_seconds_ = *seconds;
      record(DataStaged{.seconds = *seconds});
      // With a job to itself there may be time enough.
      if (termination_requested() || (steady_time() >= deadline_ && longest_trial_ > 0)) return std::nullopt;
    }
    const double started = steady_time();
    executor_.print_heading(
        fmt::format("{} {}{}", trial.id, dump(trial.params), run.number > 1 ? " again" : ""));
    const std::int64_t log_begin = files_.node_log().size();
    record(TrialStarted{
        .trial = trial.id, .log_begin = log_begin, .run = run.number, .revision = revision_in(run)});
    auto result =
        not_run
            ? TrialEnded{{.state = not_run->state, .cause = not_run->cause, .flags = {trial_flag::kNotRun}}}
            : measure_with_switches(work, run);
    files_.cut_log(log_begin + kLargestLog);
    const auto setup_seconds = executor_.take_setup_seconds();
    if (setup_seconds) record(DataStaged{.seconds = staging_seconds_ + *setup_seconds});
    if (!result) {
      if (termination_requested() || longest_trial_ > 0) return std::nullopt;
      // It had the whole job to itself, so another job would not help.
      result = TrialEnded{{.state = TrialState::kTimeout,
                           .cause = fmt::format("it did not finish within a job of {}; raise resources.time",
                                                format_duration(order_.walltime.value_or(0)))}};
    }
    if (order_.cut_by_budget && steady_time() >= deadline_ && !result->rate) {
      result = TrialEnded{{.state = TrialState::kCancelled, .cause = kBudgetSpent}};
    }
    result->trial = trial.id;
    result->log_end = files_.node_log().size();
    longest_trial_ = std::max(longest_trial_, steady_time() - started - setup_seconds.value_or(0));
    result->revision = revision_in(run);
    return result;
  }

  const JobFolder& folder_;
  const JobOrder& order_;
  const int number_;
  const double began_;
  const double deadline_;
  SharedFiles files_;
  TrialExecutor executor_;
  // From the job's earlier attempts.
  std::map<std::string, TrialEnded> earlier_results_;
  std::set<std::string> unused_;
  // By GPU type and switches.
  std::map<Json, std::string> learning_checks_;
  double longest_trial_ = 0;
  double staging_seconds_ = 0;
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
