// What one rank has sent and received, as its workload or mpitrace counted it.
#pragma once

#include <vector>

#include "common/json.h"

namespace trawl::runner {

// The calls of one operation with messages of one size.
struct Collective {
  std::string name;
  // Unknown for the calls that were not counted by size.
  std::optional<double> message_bytes;
  double calls = 0;
  double bytes = 0;
  double seconds = 0;

  TRAWL_JSON(Collective, name, message_bytes, calls, bytes, seconds)
};

struct Communication {
  std::string source;
  std::optional<double> steps;
  std::optional<double> seconds;
  // Of `seconds`, those that were not hidden behind compute.
  std::optional<double> exposed_s;
  std::optional<double> elapsed_s;
  std::vector<Collective> collectives;
};

}  // namespace trawl::runner
