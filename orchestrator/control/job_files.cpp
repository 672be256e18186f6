#include "orchestrator/control/job_files.h"

#include "orchestrator/control/stage_rules.h"
#include "orchestrator/plan/fit.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/sweep/ranks.h"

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

void write_work(const plan::Context& context, const fs::path& store, const store::Database& database,
                const scheduler::Job& job, int number) {
  if (job.folder.has_work(number)) return;
  const store::AssignedWork assigned = store::load_work(database, job.name(), number);
  const spec::Stage& stage = context.sweep.stages[assigned.stage];
  const spec::Workload& workload = context.cluster().workload;
  const spec::Site& site = context.site();
  WorkItem work{.command = workload.command,
                .worker = store / site.worker,
                .builtin = workload.builtin,
                .cwd = workload.cwd,
                .staging = workload.staging,
                .local_disk = site.local_disk,
                .mode = stage.mode,
                .measure = stage.measure,
                .patterns = workload.patterns,
                .reporter = workload.reporter,
                .reporter_folder = store / context.sweep.reporter,
                .data = workload.data,
                .cache = stage.cache,
                .profile = stage.profile,
                .code = context.cluster().code,
                .launch = workload.launch,
                .ranks = spec::rank_rules(context.sweep, context.cluster(), job.state.plan.gpu),
                .is_script = workload.is_script};
  // A steady rate says nothing about another metric, so such a trial runs to its own end or to max_time.
  if (stage.objective.metric != kRateMetric) work.measure.within = 0;
  for (const auto& trial : assigned.trials)
    work.trials.emplace_back(order_for(site, job.state.plan, trial, trial.trial, trial.timeout)).blank =
        trial.blank != 0;
  if (!work.closes_queue()) {
    const store::ClusterKey key{context.sweep.id, site.name};
    work.rules = rules_for(context, database, job.state.plan, assigned);
    work.default_params = context.cluster().default_params;
    work.has_result = store::has_any_result(database, key);
    const Settings start = spec::starting_settings(context.cluster(), job.state.plan.gpu);
    work.has_own_timeout = start.contains(kTrialTimeout) || stage.fixed.contains(kTrialTimeout) ||
                           is_one_of(kTrialTimeout, stage.space.names());
    // Failures have been applied to all but blank trials already, and must not stand in the way of a retry.
    work.precedents = plan::precedents_of(store::load_stages(database, key));
    const bool keeps_failures = stage.searches() && context.requests.retries.empty();
    std::erase_if(work.precedents, [&](const Precedent& known) {
      return known.state != TrialState::kDone && !(keeps_failures && known.state == TrialState::kOutOfMemory);
    });
    work.reads_params = std::ranges::any_of(
        work.precedents, [](const Precedent& known) { return known.facts.read_params == true; });
    std::ranges::copy_if(kSwitches, std::back_inserter(work.added_switches), [&](const std::string& name) {
      return context.cluster().fits_protocol && !start.contains(name);
    });
  }
  job.folder.add_work(number, work);
}

}  // namespace trawl::control
