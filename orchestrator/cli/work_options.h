// --samples and --epochs: the size of the user's real job.
#pragma once

#include "orchestrator/cli/command.h"
#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::cli {

inline const Option kSamplesOption = {
    "samples", "N", "the size of the real job; by default the sweep's 'work', else a day's training"};
inline const Option kEpochsOption = {"epochs", "N", "the same, in epochs"};

// Nothing if neither is given. Throws BadInput.
std::optional<Work> given_work(const Arguments& arguments);

}  // namespace trawl::cli
