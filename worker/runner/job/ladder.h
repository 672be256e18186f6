// The search that tries one change at a time, and keeps what helps. docs/reference/searching.md gives the
// rules.
#pragma once

#include <functional>
#include <optional>

#include "worker/runner/job/standings.h"

namespace trawl::runner {

// The swept values of the next trial: those of the winner so far, with one change. The first trial has none.
// Nothing when all that can apply has been tried. It depends on the results alone, so another job can go on.
std::optional<Settings> next_rung(const StageRules& rules, const Standings& standings,
                                  const std::function<bool(const Settings&)>& is_allowed);

}  // namespace trawl::runner
