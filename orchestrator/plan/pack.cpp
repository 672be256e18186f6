#include "orchestrator/plan/pack.h"

#include <cmath>

#include "common/units.h"

namespace trawl::plan {
namespace {

// For imports and the first step.
constexpr double kTrialStartUp = kMinute;
// For the site's set-up lines, and the time that the runner keeps in hand.
constexpr double kJobOverhead = 3 * kMinute;

struct Group {
  std::string gpu;
  spec::Resources resources;
  Strings trials;
  double allowance = 0;
  double longest_timeout = 0;
};

std::vector<Group> group_by_needs(const spec::Stage& stage, const std::vector<store::OpenTrial>& trials) {
  std::vector<Group> groups;
  std::map<std::pair<std::string, spec::Resources>, std::size_t> places;
  for (const auto& trial : trials) {
    const auto [place, is_new] = places.try_emplace({trial.gpu, trial.resources}, groups.size());
    Group& group = is_new ? groups.emplace_back(Group{trial.gpu, trial.resources}) : groups[place->second];
    group.trials.push_back(trial.id);
    group.allowance += trial_allowance(stage, trial.timeout);
    group.longest_timeout = std::max(group.longest_timeout, trial.timeout);
  }
  return groups;
}

// A short job starts sooner, so it asks for what its trials need. What does not fit goes to another job.
std::optional<double> walltime_for(const Group& group, const spec::Site& site) {
  if (site.is_local()) return group.resources.time;
  const double wanted =
      std::ceil((std::max(group.allowance, group.longest_timeout) + kJobOverhead) / kMinute) * kMinute;
  return std::min(wanted, group.resources.time.value_or(wanted));
}

bool can_take(const store::JobState& job, const Group& group) {
  // One with no batch yet is from a controller that died between planning and filling it.
  const bool available = job.batches == 0 || (job.is_working() && !job.closed && !job.has_open_trials);
  return available && !job.left && job.plan.gpu == group.gpu && job.plan.resources == group.resources;
}

}  // namespace

double trial_allowance(const spec::Stage& stage, double timeout) {
  return std::min(timeout, stage.measure.max_time + kTrialStartUp);
}

store::Records assign_trials(const Context& context, const store::Snapshot& snapshot) {
  store::Records records;
  if (snapshot.unassigned.empty()) return records;
  const int stage = static_cast<int>(snapshot.stages.size()) - 1;
  int last_job = snapshot.last_job;
  for (Group& group : group_by_needs(context.sweep.stages[stage], snapshot.unassigned)) {
    store::BatchAssigned batch{.batch = 1, .stage = stage, .trials = std::move(group.trials)};
    const auto idle =
        std::ranges::find_if(snapshot.jobs, [&](const store::JobState& job) { return can_take(job, group); });
    if (idle != snapshot.jobs.end()) {
      batch.job = idle->plan.job;
      batch.batch = idle->batches + 1;
    } else {
      batch.job = context.job_name(++last_job);
      records.push_back(context.record(store::JobPlanned{batch.job, last_job, group.gpu, group.resources,
                                                         walltime_for(group, context.site())}));
    }
    records.push_back(context.record(batch));
  }
  return records;
}

}  // namespace trawl::plan
