// The configurations that a stage tries.
#pragma once

#include <functional>

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::spec {

// Visits the swept values of each configuration that is not excluded, in the same order every time.
// `context` holds the other settings, for exclusions that name them. A random search never expands the grid.
void for_each_configuration(const Stage& stage, const std::string& gpu, const Settings& context,
                            const std::function<void(const Settings& swept)>& visit);

// The most that a stage can try on that GPU type, whatever earlier stages choose. Repeats are not counted.
std::int64_t count_configurations(const Stage& stage, const std::string& gpu);

// Whether a random search that finds too few may have missed some, the grid being too large to cover.
bool may_miss_configurations(const Stage& stage);

}  // namespace trawl::spec
