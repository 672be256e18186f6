// Follows the events file of one trial (docs/protocol.md).
#pragma once

#include "common/files.h"
#include "common/objective.h"
#include "common/step_log.h"

namespace trawl::runner {

struct Fault {
  std::string state;
  std::string cause;
};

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
  // The first error event, or the first line that broke the protocol.
  std::optional<Fault> fault;

  void add_step(const Step& step);
  void fail(Fault found);
};

class EventReader {
 public:
  // Step events are only counted if the steps that are measured come from elsewhere.
  EventReader(const fs::path& path, Reported& reported, bool measures_steps = true);

  // Takes in the next whole lines. False when there was nothing new.
  bool read_more();
  std::int64_t step_events() const { return step_events_; }

 private:
  void take_line(std::string_view line);
  void take_event(const Json& event);
  void take_start(const Json& event);
  void take_metric(const std::string& name, double value);
  void reject_line(std::string_view reason);

  File file_;
  Reported& reported_;
  bool measures_steps_;
  std::int64_t offset_ = 0;
  std::int64_t line_number_ = 0;
  std::int64_t step_events_ = 0;
  Json last_optimizer_step_;
};

}  // namespace trawl::runner
