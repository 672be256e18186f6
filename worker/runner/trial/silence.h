// Tells a program that will never report a step from one that is slow to start.
#pragma once

#include <optional>
#include <string>

#include "worker/runner/trial/events.h"

namespace trawl::runner {

// What a trial with no steps has done so far.
struct SignsOfLife {
  // Since it was started.
  double seconds = 0;
  Startup startup = Startup::kSilent;
  // Since the last look.
  Strings lines;
  // In all. Nothing if its processes cannot be seen.
  std::optional<double> bytes_read;
};

class SilenceWatch {
 public:
  // Why to give the trial up, once there is reason to.
  std::optional<std::string> look(const SignsOfLife& signs);

 private:
  int training_lines_ = 0;
  double first_training_line_ = 0;
  double last_activity_ = 0;
  double bytes_read_ = 0;
};

}  // namespace trawl::runner
