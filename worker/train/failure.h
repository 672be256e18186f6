// From an exception to the protocol's `error` event.
#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace trawl::worker {

struct FailureReport {
  // The protocol's: "failed", "oom", "unsupported" or "peer_lost".
  std::string_view kind;
  // One line, with no backtrace.
  std::string message;
};

FailureReport describe_failure(const std::exception& error);

}  // namespace trawl::worker
