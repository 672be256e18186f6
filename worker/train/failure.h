#pragma once

#include <exception>
#include <string>

namespace trawl::worker {

struct Failure {
  bool out_of_memory = false;
  // One line, with no backtrace.
  std::string message;
};

Failure describe_failure(const std::exception& error);

}  // namespace trawl::worker
