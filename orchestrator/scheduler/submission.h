// What sbatch's and qsub's answers have in common.
#pragma once

#include <regex>

#include "orchestrator/scheduler/scheduler.h"

namespace trawl::scheduler {

// The last line, on either stream, that matches: its first group is the id, and its second the cluster.
// The other lines are the site's notices.
std::optional<Submission> find_acceptance(const CommandResult& result, const std::regex& form);

// For an answer with no id. The phrases are in lower case. `queue_full` mark a limit on the user's jobs;
// `try_later` any other request that never arrived or was told to wait; `no_answer` one that may have
// arrived.
Submission classify_refusal(std::string_view program, const CommandResult& result, const Strings& queue_full,
                            const Strings& try_later, const Strings& no_answer);

}  // namespace trawl::scheduler
