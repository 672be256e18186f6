// What one rank's steps have spent on communication.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "worker/train/ranks/communicator.h"

namespace trawl::worker {

struct Traffic {
  struct Calls {
    std::int64_t count = 0;
    double seconds = 0;
  };

  // Counting starts after the first step that has transfers, which opens connections and overlaps nothing.
  void add_step(const std::vector<Transfer>& transfers, double exposed) {
    if (!warm) {
      warm = !transfers.empty();
      return;
    }
    ++steps;
    exposed_seconds += exposed;
    for (const Transfer& transfer : transfers) {
      Calls& calls = by_bytes[transfer.bytes];
      ++calls.count;
      calls.seconds += transfer.seconds;
    }
  }

  bool warm = false;
  std::int64_t steps = 0;
  // Not hidden behind computation.
  double exposed_seconds = 0;
  std::map<std::int64_t, Calls> by_bytes;
};

}  // namespace trawl::worker
