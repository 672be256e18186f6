// What commands ask of a sweep's controller, whichever process that is. Each request is a file, made once.
#pragma once

#include "orchestrator/store/sweep_folder.h"

namespace trawl::store {

// Which failures a retry is for.
inline constexpr const char* kEveryFailure = "all";
inline constexpr const char* kFailedAndCancelled = "all, and cancelled";
inline constexpr const char* kPausedStages = "paused";

struct Requests {
  // When it was asked for.
  std::optional<double> cancel;
  Strings retries;
  // The GPU types that the user has given up, in order of name.
  Strings cancelled_gpus;

  TRAWL_JSON(Requests, cancel, retries, cancelled_gpus)
};

Requests read_requests(const SweepFolder& folder);
void request_retry(const SweepFolder& folder, const std::string& scope);
// Adds those that are not there yet.
void write_requests(const SweepFolder& folder, const Requests& requests);

}  // namespace trawl::store
