// The opening of the advice.
#pragma once

#include <vector>

#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/analysis/advice/request.h"

namespace trawl::analysis {

// What to do and what it gains, in at most five sentences.
Strings summarise(const SweepResults& results, const Choices& choices, const Request& request,
                  const std::vector<Answer>& answers);

// One for each GPU type that the advice has had to do without.
Strings describe_missing_gpus(const SweepResults& results);

}  // namespace trawl::analysis
