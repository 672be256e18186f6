// Whether one trial needs at least the memory that another did.
#pragma once

#include <string_view>

#include "common/trial/trial.h"

namespace trawl {

enum class Memory { kHost, kGpu };

// For a trial that ran out of memory with that cause.
Memory memory_that_ran_out(const TrialConfig& config, std::string_view cause);

// True if it differs from `known` only by values that take no less: a larger batch, and more loader workers
// or prefetching. A GPU's memory does not depend on the loader at all. Resources are not compared.
bool needs_as_much_memory(const TrialConfig& config, const TrialConfig& known, Memory memory);

}  // namespace trawl
