#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace trawl::worker {

struct Failure {
  // The protocol's: "failed", "oom", "unsupported" or "peer_lost".
  std::string_view kind;
  // One line, with no backtrace.
  std::string message;
};

Failure describe_failure(const std::exception& error);

std::string first_line_of(const std::exception& error);

}  // namespace trawl::worker
