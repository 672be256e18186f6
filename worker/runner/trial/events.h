// Reads the events of one rank of a trial (docs/reference/protocol.md).
#pragma once

#include <deque>

#include "common/measure/step_log.h"
#include "common/trial/trial.h"
#include "worker/runner/ranks/communication.h"

namespace trawl::runner {

struct TrialError {
  TrialState state = TrialState::kFailed;
  std::string cause;
  // It follows from the failure of another rank.
  bool is_secondary = false;
  // For the result, where later trials depend on the kind of fault.
  const char* flag = nullptr;
};

// How far a program's events show it to have come.
enum class Startup { kSilent, kAwaitsOptimizer, kAwaitsStep, kReports };

struct Reported {
  StepLog steps;
  // On our own steady clock.
  double first_step_seen = 0;
  double last_step_seen = 0;
  // After the stop only metrics count: steps are no longer measured, and errors spoil nothing.
  bool is_measuring = true;
  // The last value of each.
  Measurements metrics;
  std::optional<double> last_printed_rate;
  std::optional<std::string> mode;
  Json provenance = Json::object();
  Json used_params = Json::object();
  Json profile;
  std::optional<double> epoch_samples;
  std::optional<double> prefetch;
  std::optional<std::string> gpu_uuid;
  std::optional<Communication> communication;
  // The first error event, or the first line that broke the protocol.
  std::optional<TrialError> error;
  Startup startup = Startup::kSilent;
  // Its latest loss is not a finite number.
  bool has_diverged = false;
  // If the rate is printed in steps: the samples that each stands for, and whether that was seen or assumed.
  double samples_per_printed_step = 1;
  bool is_batch_assumed = false;

  // Nothing makes the metric unknown.
  void set_metric(const std::string& name, std::optional<double> value);
  void add_step(const Step& step);
  void fail(TrialError found);
};

class EventReader {
 public:
  // Step events are only counted if the steps that are measured come from elsewhere.
  explicit EventReader(bool measures_steps) : measures_steps_(measures_steps) {}

  // As FileTail gives them.
  void take(std::string_view lines);
  bool has_heard_anything() const { return line_number_ > 0; }
  std::int64_t step_events() const { return step_events_; }
  // Each has emptied `steps`.
  int restarts() const { return restarts_; }

  // All but the steps.
  Reported reported;
  // For the caller to take away.
  std::deque<Step> steps;

 private:
  void take_line(std::string_view line);
  void take_event(const Json& event);
  void take_start(const Json& event);
  void take_error(const Json& event);
  void restart();
  void reject_line(std::string_view reason);

  bool measures_steps_;
  // The names of the phases that are kept.
  Span phases_seen_;
  std::int64_t line_number_ = 0;
  std::int64_t step_events_ = 0;
  // The count of step events at the latest restart.
  std::int64_t forgotten_steps_ = 0;
  int restarts_ = 0;
  int rejected_lines_ = 0;
  Json last_optimizer_step_;
};

}  // namespace trawl::runner
