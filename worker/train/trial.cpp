#include "worker/train/trial.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>

#include "worker/train/events.h"
#include "worker/train/pipeline.h"
#include "worker/train/profiler.h"
#include "worker/train/ranks/stop_vote.h"
#include "worker/train/trial_report.h"

namespace trawl::worker {
namespace {

// Reading the loss waits for a GPU, so it is rare.
constexpr double kSecondsBetweenMetrics = 1;

struct StepPhase {
  std::string_view name;
  std::function<void()> run;
};

class Trial {
 public:
  Trial(const Settings& settings, RunnerLink& runner)
      : settings_(settings),
        runner_(runner),
        profiler_(settings.profile
                      ? std::make_unique<Profiler>(*settings.profile, settings.has_gpu(), settings.placement)
                      : nullptr),
        pipeline_(settings, profiler_ ? profiler_->loader_hook() : nullptr),
        report_(settings, pipeline_, runner),
        phases_(phases_of_a_step()) {
    if (pipeline_.communicator) vote_.emplace(*pipeline_.communicator, settings.placement.ranks);
  }

  void run() {
    std::vector<std::string_view> names;
    names.reserve(phases_.size());
    for (const StepPhase& phase : phases_) names.push_back(phase.name);
    StepTimer timer(*pipeline_.timeline, names);

    while (reported_ < last_step()) {
      issue_step(timer);
      if (const StepTime* time = timer.end_step()) {
        report_step(*time);
        ++reported_;
      }
      if (profiler_) profiler_->end_step();
    }
    report_.send_metrics(true);
    if (pipeline_.allreduce) pipeline_.allreduce->verify();
    if (profiler_) runner_.send(profiler_->finish());
    pipeline_.wait_for_other_ranks();
  }

 private:
  // A profiled trial ends by itself, and the runner accepts no fewer than two steps.
  std::uint64_t last_step() {
    if (profiler_) return std::max<std::uint64_t>(profiler_->steps(), 2);
    if (!vote_) return runner_.stop_step();
    if (!votes_within_steps()) vote_->hold_if_due(reported_, runner_.stop_step());
    return vote_->stop_step();
  }

  // A vote waits for the sums that are queued. Between steps, that would cost the host its lead over a GPU;
  // before the backward pass, it waits only for the previous step's.
  bool votes_within_steps() const { return settings_.has_gpu() && settings_.trains(); }

  std::vector<StepPhase> phases_of_a_step() {
    if (pipeline_.allreduce) return {{kCommunicationPhase, [this] { communicate(); }}};
    std::vector<StepPhase> phases;
    if (settings_.mode != Mode::kSynthetic) {
      phases.push_back({"data_wait", [this] { take_batch(); }});
      if (pipeline_.feeder) phases.push_back({"copy", [this] { pipeline_.feeder->feed(batch_); }});
    }
    if (pipeline_.trainer) phases.push_back({"forward", [this] { pipeline_.trainer->forward(); }});
    if (settings_.trains()) {
      phases.push_back({"backward", [this] { backward(); }});
      if (pipeline_.communicator) phases.push_back({kCommunicationPhase, [this] { communicate(); }});
      phases.push_back({"optimizer", [this] { update_weights(); }});
    }
    return phases;
  }

  void take_batch() {
    batch_ = pipeline_.loader->next();
    batch_taken_ = std::chrono::steady_clock::now();
    under_way_.back().loading = batch_.seconds;
    if (pipeline_.dataset->info().has_epochs) under_way_.back().epoch = batch_.epoch;
  }

  void backward() {
    if (vote_ && votes_within_steps()) vote_->hold_if_due(reported_, runner_.stop_step());
    pipeline_.trainer->backward();
  }

  // In training the sums are under way already, and only the wait for them is left.
  void communicate() const {
    if (pipeline_.allreduce) pipeline_.allreduce->start_step();
    pipeline_.communicator->end_round();
  }

  void update_weights() {
    const bool updated = pipeline_.trainer->update_weights();
    if (settings_.gradient_accumulation > 1) under_way_.back().optimizer_step = updated;
  }

  void issue_step(StepTimer& timer) {
    under_way_.push_back(
        {.samples = pipeline_.allreduce ? pipeline_.allreduce->bytes_per_step() : settings_.batch_size});
    if (profiler_) profiler_->begin_step();
    for (const StepPhase& phase : phases_) {
      const std::shared_ptr<void> span = profiler_ ? profiler_->span(phase.name) : nullptr;
      phase.run();
      timer.end_phase();
    }
  }

  void report_step(const StepTime& time) {
    if (settings_.mode == Mode::kInfer) {
      report_.add_latency(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - batch_taken_).count());
    }
    if (pipeline_.communicator) report_.add_round(time);
    runner_.send(step_event(under_way_.front(), time));
    under_way_.pop_front();
    seconds_to_metrics_ -= time.seconds;
    if (seconds_to_metrics_ > 0) return;
    report_.send_metrics(false);
    seconds_to_metrics_ = kSecondsBetweenMetrics;
  }

  const Settings& settings_;
  RunnerLink& runner_;
  std::unique_ptr<Profiler> profiler_;
  Pipeline pipeline_;
  TrialReport report_;
  std::vector<StepPhase> phases_;
  std::optional<StopVote> vote_;
  std::uint64_t reported_ = 0;
  data::Batch batch_;
  std::chrono::steady_clock::time_point batch_taken_;
  // Issued, and not yet reported: a GPU completes a step while the next is issued.
  std::deque<StepFacts> under_way_;
  double seconds_to_metrics_ = 0;
};

}  // namespace

void run_trial(const Settings& settings, RunnerLink& runner) { Trial(settings, runner).run(); }

}  // namespace trawl::worker
