#include "orchestrator/control/job_files.h"

#include "orchestrator/scheduler/job_script.h"

namespace trawl::control {
namespace {

// Long enough for a controller to see a stage end and send the next one's trials. Taking over those of a
// waiting job needs a few questions to the scheduler as well.
constexpr double kIdleLimit = 30;

}  // namespace

void write_job_script(const plan::Context& context, const fs::path& store,
                      const scheduler::Scheduler& scheduler, const scheduler::Job& job) {
  // With no controller watching, nothing more would come in time.
  JobOrder order{.name = job.name(),
                 .walltime = job.state.plan.walltime,
                 .idle_limit = context.site().controller == spec::driver::kDetached
                                   ? kIdleLimit + 3 * context.site().min_poll_interval
                                   : 0,
                 .cut_by_budget = job.state.plan.cut_by_budget != 0};
  scheduler.describe(order);
  job.folder.write_order(order);
  const std::string command_line = scheduler::runner_command_line(store / context.sweep.runner, job.folder);
  create_once(job.folder.script(), scheduler::render_job_script(context.sweep, context.cluster(),
                                                                job.state.plan, job.folder, command_line));
}

void write_batch(const plan::Context& context, const fs::path& store, const store::Database& database,
                 const scheduler::Job& job, int number) {
  if (job.folder.has_batch(number)) return;
  const store::AssignedBatch assigned = store::load_batch(database, job.name(), number);
  const spec::Stage& stage = context.sweep.stages[assigned.stage];
  const spec::Workload& workload = context.cluster().workload;
  const spec::Site& site = context.site();
  Batch batch{workload.command, store / site.worker, workload.builtin, workload.cwd,
              workload.staging, site.local_disk,     stage.mode,       stage.measure};
  // A steady rate says nothing about another metric, so such a trial runs to its own end or to max_time.
  if (stage.objective.metric != spec::kRateMetric) batch.measure.within = 0;
  const bool job_has_spare_cpus = site.is_local() || site.whole_node || is_one_of("cpus", site.omit);
  for (const auto& trial : assigned.trials) {
    TrialOrder order{.id = trial.trial,
                     .gpu = trial.gpu,
                     .params = trial.params,
                     .env = trial.env,
                     .cpus = trial.resources.cpus,
                     .confined = job_has_spare_cpus || trial.resources.cpus < job.state.plan.resources.cpus,
                     .mem = trial.resources.mem,
                     .timeout = trial.timeout,
                     .staged = workload.staging.is_wanted() &&
                               trial.params.value(spec::kStorage, Json()) == spec::kLocalStorage};
    if (workload.is_builtin()) order.params.erase(spec::kStorage);
    batch.trials.push_back(std::move(order));
  }
  job.folder.add_batch(number, batch);
}

}  // namespace trawl::control
