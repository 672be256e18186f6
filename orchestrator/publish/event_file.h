// TensorBoard's file format: checksummed records, each a protobuf Event.
#pragma once

#include "common/trial/objective.h"

namespace trawl::publish {

class EventFile {
 public:
  explicit EventFile(double time);

  void add_scalars(double time, std::int64_t step, const Measurements& values);
  // These two make a row of the HParams table.
  void add_session_start(double time, const std::string& group, const Json& hyperparameters);
  void add_session_end(double time, bool succeeded);

  const std::string& bytes() const { return bytes_; }

 private:
  void add_event(double time, const std::string& fields);
  void add_session_event(double time, const std::string& tag, const std::string& content);

  std::string bytes_;
};

}  // namespace trawl::publish
