#include "orchestrator/control/job_files.h"

#include "orchestrator/scheduler/job_script.h"

namespace trawl::control {

void write_job_script(const plan::Context& context, const fs::path& store,
                      const scheduler::Scheduler& scheduler, const scheduler::Job& job) {
  JobOrder order{.name = job.name(), .walltime = job.state.plan.walltime};
  scheduler.describe(order);
  job.folder.write_order(order);
  create_once(job.folder.script(),
              scheduler::render_job_script(context.site(), job.state.plan, job.folder.path(),
                                           store / context.sweep.runner));
}

void write_batch(const plan::Context& context, const fs::path& store, const store::Database& database,
                 const scheduler::Job& job, int number) {
  if (job.folder.has_batch(number)) return;
  const store::AssignedBatch assigned = store::load_batch(database, job.name(), number);
  const spec::Stage& stage = context.sweep.stages[assigned.stage];
  const spec::Workload& workload = context.cluster().workload;
  Batch batch{.command = workload.command,
              .cwd = workload.cwd,
              .mode = stage.mode,
              .gpu = job.state.plan.gpu,
              .measure = stage.measure};
  if (workload.is_builtin())
    batch.literal_arguments = {store / context.sweep.worker, "run", dump(workload.builtin)};
  // A steady rate says nothing about another metric, so such a trial runs to its own end or to max_time.
  if (stage.objective.metric != spec::kRateMetric) batch.measure.within = 0;
  for (const auto& trial : assigned.trials) {
    batch.trials.push_back(
        {trial.trial, trial.params, trial.env, trial.resources.cpus, trial.resources.mem, trial.timeout});
  }
  job.folder.add_batch(number, batch);
}

}  // namespace trawl::control
