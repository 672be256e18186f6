// Notices when the scheduler, or a person, ends the job.
#pragma once

namespace trawl::runner {

void watch_for_termination();
bool termination_requested();
// Slurm sends SIGCONT to a job just before SIGTERM. True once for each time it has come.
bool take_termination_warning();

}  // namespace trawl::runner
