#include "orchestrator/plan/pack.h"

#include <cmath>

#include "common/error.h"
#include "common/text/units.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/spec/site/allocation.h"

namespace trawl::plan {
namespace {

using Trials = std::vector<const store::OpenTrial*>;

// For imports and the first step.
constexpr double kTrialStartUp = kMinute;
constexpr double kTriesForLargestBatch = 10;
// For the site's set-up lines, and the time that the runner keeps in hand.
constexpr double kJobOverhead = 3 * kMinute;
// Less work than this is not worth a queue wait of its own.
constexpr double kLeastWorkForAJob = 5 * kMinute;

// Sites start jobs up to this length soonest.
constexpr double kLongestShortJob = kHour;

// Trials of one stage that can share an allocation.
struct Group {
  int stage = 0;
  std::string gpu;
  // Enough for the largest.
  Resources needs;
  Trials trials;
};

bool is_allocatable(const spec::Site& site, const Group& group) {
  try {
    spec::allocate(site, group.gpu, group.needs, 0);
    return true;
  } catch (const BadInput&) {
    return false;
  }
}

std::vector<Group> group_trials(const spec::Site& site, const Trials& trials, bool by_exact_size) {
  std::vector<Group> groups;
  std::map<std::tuple<int, std::string, Resources>, std::size_t> places;
  for (const store::OpenTrial* trial : trials) {
    const std::string gpu = spec::allocated_gpu(site, trial->gpu);
    Resources kind = trial->resources;
    // The site's default memory cannot be compared with a stated amount.
    if (!by_exact_size && !trial->retry_counts.contains(kRefusedTogether)) {
      kind = spec::job_shape(site, gpu, kind);
      kind.cpus = 0;
      if (trial->resources.mem) kind.mem = 0;
      kind.time = trial->resources.time;
    }
    const auto [place, is_new] = places.try_emplace({trial->stage, gpu, kind}, groups.size());
    Group& group =
        is_new ? groups.emplace_back(Group{trial->stage, gpu, trial->resources}) : groups[place->second];
    group.needs.cpus = std::max(group.needs.cpus, trial->resources.cpus);
    group.needs.mem = std::max(group.needs.mem, trial->resources.mem);
    group.needs.gpus_per_node = std::max(group.needs.gpus_per_node, trial->resources.gpus_per_node);
    group.needs.ranks_per_node = std::max(group.needs.ranks_per_node, trial->resources.ranks_per_node);
    group.trials.push_back(trial);
  }
  std::vector<Group> usable;
  for (Group& group : groups) {
    if (by_exact_size || is_allocatable(site, group)) {
      usable.push_back(std::move(group));
    } else {
      std::ranges::move(group_trials(site, group.trials, true), std::back_inserter(usable));
    }
  }
  return usable;
}

bool holds(const spec::Site& site, const store::JobPlanned& job, const std::string& gpu,
           const Resources& needs) {
  return job.gpu == gpu && job.resources.time == needs.time && spec::fits_in(site, gpu, needs, job.resources);
}

// One with no batch yet is from a controller that died between planning and filling it.
bool can_take(const spec::Site& site, const store::OpenJob& job, const Group& group) {
  return (job.is_idle() || (job.work_items == 0 && !job.left)) &&
         holds(site, job.plan, group.gpu, group.needs) &&
         std::ranges::all_of(group.trials,
                             [&](const auto* trial) { return trial->after_job < job.plan.number; });
}

class Packer {
 public:
  Packer(const Context& context, const store::Snapshot& snapshot)
      : context_(context), snapshot_(snapshot), last_job_(snapshot.last_job) {}

  store::Records pack() {
    Trials all;
    for (const auto& trial : snapshot_.unassigned) all.push_back(&trial);
    std::vector<Group> groups = group_trials(context_.site(), all, false);
    const auto with_gpus = std::ranges::count_if(
        groups, [&](const Group& group) { return context_.site().find_gpu(group.gpu) != nullptr; });
    // One group at a time: the next is packed from a snapshot that has this one's jobs.
    for (const Group& group : groups) {
      if (has_job_to_follow(group)) continue;
      place(group, std::max<std::ptrdiff_t>(1, with_gpus));
      if (!records_.empty()) break;
    }
    return std::move(records_);
  }

 private:
  // Trials wait for the job that has an earlier stage on their GPU type, and do not queue beside it.
  bool has_job_to_follow(const Group& group) const {
    return std::ranges::any_of(snapshot_.jobs, [&](const store::OpenJob& job) {
      return job.has_open_trials && job.stage < group.stage && !job.closed && !job.withdrawn &&
             holds(context_.site(), job.plan, group.gpu, group.needs);
    });
  }

  void place(const Group& group, std::ptrdiff_t groups_sharing_budget) {
    const auto idle = std::ranges::find_if(
        snapshot_.jobs, [&](const auto& job) { return can_take(context_.site(), job, group); });
    const bool reuses = idle != snapshot_.jobs.end();
    const std::size_t shares = count_shares(group);
    for (std::size_t share = 0; share < shares; ++share) {
      Trials trials;
      for (std::size_t i = share; i < group.trials.size(); i += shares) trials.push_back(group.trials[i]);
      if (reuses && share == 0) {
        assign(idle->plan.job, idle->work_items + 1, group.stage, trials);
      } else {
        plan_job(group, trials, static_cast<double>(groups_sharing_budget) * static_cast<double>(shares));
      }
    }
  }

  double work_of(int stage, const Trials& trials) const {
    const spec::Stage rules = stage_on(context_.sweep.stages[stage], context_.site(), trials[0]->gpu);
    double seconds = 0;
    for (const auto* trial : trials)
      seconds += std::min(trial->timeout, rules.measure.max_time + kTrialStartUp);
    const auto count = static_cast<double>(trials.size());
    const bool seeks_largest_batch =
        is_one_of(kLargestBatch, spec::values_in_stage(rules, context_.cluster().settings, kBatchSize));
    return seconds * (1 + static_cast<double>(runs_to_remeasure(rules, std::ssize(trials))) / count) +
           (seeks_largest_batch ? count * kTriesForLargestBatch * kTrialStartUp : 0);
  }

  // Over how many jobs to spread the group.
  std::size_t count_shares(const Group& group) const {
    const spec::Stage& stage = context_.sweep.stages[group.stage];
    if (group.trials[0]->retry_counts.contains(kHandedBack) || stage.searches() || stage.confirms) return 1;
    // Under a budget, each job's overhead is spent again.
    if (!context_.sweep.max_jobs || context_.site().is_local() || context_.cluster().max_gpu_seconds)
      return 1;
    // A job with nothing left to do either takes a share, or is about to give up its place.
    const auto busy = std::ranges::count_if(snapshot_.jobs, &store::OpenJob::has_open_trials);
    const double free = *context_.sweep.max_jobs - static_cast<double>(busy);
    const double worthwhile = std::ceil(work_of(group.stage, group.trials) / kLeastWorkForAJob);
    return static_cast<std::size_t>(
        std::max(1.0, std::min({free, worthwhile, static_cast<double>(group.trials.size())})));
  }

  // A short job starts sooner, so it asks for what its trials need. What does not fit goes to another job.
  double wanted_walltime(const Group& group, const Trials& trials) const {
    const double longest = (*std::ranges::max_element(trials, {}, &store::OpenTrial::timeout))->timeout;
    const double seconds = std::max(work_of(group.stage, trials), longest) +
                           context_.cluster().workload.stage_time + kJobOverhead;
    return std::ceil(std::max(seconds, time_with_later_stages(group, seconds)) / kMinute) * kMinute;
  }

  // A job that can go on to the next stages saves a wait, which is worth a longer limit up to a point.
  double time_with_later_stages(const Group& group, double seconds) const {
    const auto& stages = context_.sweep.stages;
    if (context_.cluster().max_gpu_seconds || group.stage + 1 == std::ssize(stages)) return 0;
    if (context_.cluster().fits_protocol && context_.site().find_gpu(group.gpu) != nullptr)
      return kLongestShortJob;
    if (!stages[group.stage + 1].confirms) return 0;
    return std::min(kLongestShortJob, seconds + work_of(group.stage + 1, {group.trials[0], group.trials[0]}));
  }

  // The job that tunes a leaner winner is to confirm it against the start too.
  Resources needs_with_later_stages(const Group& group) const {
    Resources needs = group.needs;
    if (context_.cluster().fits_protocol && context_.sweep.stages.back().confirms &&
        !context_.site().divides_cpus)
      needs.cpus = std::max(
          needs.cpus, resources_in(spec::starting_settings(context_.cluster(), group.gpu), group.gpu).cpus);
    return needs;
  }

  // The longest job that the budget allows, if every job now planned uses all of its time.
  std::optional<double> affordable_walltime(const spec::Allocation& allocation, double sharers) const {
    const auto& budget = context_.cluster().max_gpu_seconds;
    if (!budget || allocation.gpu_count == 0) return std::nullopt;
    double left = *budget - snapshot_.gpu_seconds_spent;
    for (const auto& job : snapshot_.jobs) left -= job.plan.gpu_count * job.plan.walltime.value_or(0);
    const double unit = context_.site().traits().walltime_unit;
    const auto whole = [&](double seconds) {
      return std::floor(seconds / allocation.gpu_count / unit) * unit;
    };
    const double least = spec::shortest_job(context_.site(), allocation);
    return whole(left) < least ? 0 : std::max(least, whole(left / sharers));
  }

  void plan_job(const Group& group, const Trials& trials, double budget_sharers) {
    const double wanted = wanted_walltime(group, trials);
    spec::Allocation allocation;
    try {
      allocation = spec::allocate(context_.site(), group.gpu, needs_with_later_stages(group), wanted);
    } catch (const BadInput& error) {
      // Winning values can add up to a size that no single stage asked for.
      return abandon(trials, TrialState::kFailed, error.what());
    }
    std::optional<double> walltime = allocation.max_time;
    if (!context_.site().is_local())
      walltime = std::min(std::max(wanted, allocation.min_time), allocation.max_time.value_or(HUGE_VAL));
    const auto uncut = walltime;
    if (const auto affordable = affordable_walltime(allocation, budget_sharers)) {
      if (*affordable == 0) {
        // A job that is still there may hand time back.
        const bool more_may_come =
            std::ranges::any_of(snapshot_.jobs, [](const auto& job) { return job.plan.gpu_count > 0; });
        if (!more_may_come) abandon(trials, TrialState::kCancelled, kBudgetSpent);
        return;
      }
      walltime = std::min(*affordable, walltime.value_or(HUGE_VAL));
    }
    const std::string name = context_.job_name(++last_job_);
    records_.push_back(context_.record(store::JobPlanned{
        name, last_job_, allocation.gpu, allocation.resources, walltime, allocation.gpu_count,
        allocation.partition, allocation.qos, walltime == uncut ? 0 : 1}));
    assign(name, 1, group.stage, trials);
  }

  void assign(const std::string& job, int item, int stage, const Trials& trials) {
    records_.push_back(context_.record(store::WorkAssigned{job, item, stage, ids_of(trials)}));
  }

  void abandon(const Trials& trials, TrialState state, const std::string& cause) {
    records_.push_back(context_.record(store::TrialsAbandoned{ids_of(trials), state, cause}));
  }

  const Context& context_;
  const store::Snapshot& snapshot_;
  int last_job_;
  store::Records records_;
};

}  // namespace

store::Records assign_trials(const Context& context, const store::Snapshot& snapshot) {
  return Packer(context, snapshot).pack();
}

bool can_stand_in(const Context& context, const store::OpenJob& idle, const store::OpenJob& waiting) {
  if (!idle.is_idle() || !holds(context.site(), idle.plan, waiting.plan.gpu, waiting.plan.resources) ||
      waiting.after_job >= idle.plan.number)
    return false;
  if (!idle.plan.walltime || !waiting.plan.walltime) return true;
  // The waiting job would lose its place in the queue for nothing.
  const double remaining = idle.runner_started.value_or(0) + *idle.plan.walltime - context.now;
  return remaining >= std::min(*idle.plan.walltime, *waiting.plan.walltime) / 2;
}

}  // namespace trawl::plan
