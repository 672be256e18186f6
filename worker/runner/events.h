// Follows the events file of one trial (docs/protocol.md).
#pragma once

#include "common/files.h"
#include "common/rate.h"

namespace trawl::runner {

struct Fault {
  std::string state;
  std::string cause;
};

struct Reported {
  StepSeries steps;
  // On our own clock, from seeing the first step to seeing the last.
  double wall_seconds = 0;
  // The last value of each.
  std::map<std::string, double> metrics;
  std::optional<std::string> mode;
  Json provenance;
  // The first error event, or the first line that broke the protocol.
  std::optional<Fault> fault;
};

class EventReader {
 public:
  explicit EventReader(const fs::path& path);

  // Takes in the next whole lines. False when there was nothing new.
  bool read_more();
  // After the stop only metrics count: steps are no longer measured, and errors spoil nothing.
  void stop_measuring() { measuring_ = false; }
  const Reported& reported() const { return reported_; }

 private:
  void take_line(std::string_view line);
  void take_event(const Json& event);
  void take_metric(const std::string& name, double value);
  void fail(Fault fault);
  void reject_line(std::string_view reason);

  File file_;
  std::int64_t offset_ = 0;
  std::int64_t line_number_ = 0;
  double first_step_seen_ = 0;
  bool measuring_ = true;
  Reported reported_;
};

}  // namespace trawl::runner
