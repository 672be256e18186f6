// What the tracer changes when a process of the trial starts a program.
#pragma once

#include "worker/runner/protection/view.h"

namespace trawl::protection {

// The arguments of exec.
struct Program {
  // Empty if it is given by a descriptor.
  std::string path;
  Strings arguments;
  Strings variables;
};

// Leads its path through the trial's changes, and keeps the reporter attached and a launcher's tasks
// protected. A relative path starts at the descriptor `folder`. Throws Refusal for a program that a trial may
// not run.
void prepare_program(Program& program, const Policy& policy, const View& view, int folder);

}  // namespace trawl::protection
