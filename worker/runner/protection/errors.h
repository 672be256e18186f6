// The two ways in which the tracer makes a system call fail.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace trawl::protection {

// As the call would fail without trawl.
[[noreturn]] inline void fail_with(int code) { throw std::system_error(code, std::generic_category()); }

// For a call of the tracer's own, whose failure is the trial's too.
template <typename Result>
Result checked(Result result) {
  if (result < 0) fail_with(errno);
  return result;
}

// It would work without trawl. The message is for the user.
struct NotRun : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace trawl::protection
