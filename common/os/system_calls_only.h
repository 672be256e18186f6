#pragma once

#include <functional>

namespace trawl {

// Marks a Command's before_exec as safe to run in its parent's memory: it allocates nothing, takes no lock
// and throws nothing. The program then starts by vfork, whose time does not grow with that memory as a fork's
// does.
struct SystemCallsOnly {
  std::function<void()> calls;

  void operator()() const { calls(); }
};

}  // namespace trawl
