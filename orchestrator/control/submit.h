#pragma once

#include "orchestrator/store/store.h"

namespace trawl::control {

// A program that was built or installed beside this one.
fs::path sibling_program(const std::string& name);

// Freezes the sweep in the store, submits its first jobs and leaves a detached controller to do the rest.
store::SweepFolder submit_sweep(const store::Store& store, spec::Sweep sweep);

}  // namespace trawl::control
