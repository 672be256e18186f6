// Turns recorded jobs and batches into the files that a runner reads. Safe to repeat.
#pragma once

#include "orchestrator/plan/context.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::control {

void write_job_script(const plan::Context& context, const fs::path& store,
                      const scheduler::Scheduler& scheduler, const scheduler::Job& job);
void write_work(const plan::Context& context, const fs::path& store, const store::Database& database,
                const scheduler::Job& job, int number);

}  // namespace trawl::control
