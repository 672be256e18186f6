#include "orchestrator/scheduler/past_jobs.h"

#include "common/protocol.h"
#include "orchestrator/spec/site/slices.h"

namespace trawl::scheduler {
namespace {

// A site may take a short name for a slice, and record the long one.
bool is_same_gres(const std::string& asked, const std::string& recorded) {
  const std::size_t profile = asked.rfind('_');
  return asked == recorded ||
         (profile != std::string::npos && spec::share_of_card(asked) &&
          recorded.ends_with(asked.substr(profile)) && contains(recorded, asked.substr(0, profile)));
}

bool asks_for_type(const PastJob& job, const spec::GpuType& type) {
  const auto has = [&](const std::string& part, char separator) {
    return part.empty() || contains(separator + job.features + separator, separator + part + separator);
  };
  const bool is_told_apart = !(type.gres + type.constraint + type.select + type.partition).empty();
  return is_told_apart && (type.gres.empty() || is_same_gres(type.gres, job.gres) || !type.select.empty()) &&
         has(type.constraint, '&') && has(type.select, ':') &&
         (type.partition.empty() || type.partition == job.attempt.partition);
}

// Sets its type, and on a site that hands out whole nodes its count.
void name_gpus(const PastJob& job, const spec::Site& site, store::Wait& wait) {
  const spec::GpuType* on_every_node = site.find_gpu(site.cpu_on);
  if (job.gpu_count == 0 && on_every_node == nullptr) {
    wait.gpu = protocol::kNoGpu;
    return;
  }
  wait.gpu = site.gpus.size() == 1 && job.gres.empty() ? site.gpus[0].name : store::kAnyGpu;
  // A type that also has a constraint is the more particular.
  for (const spec::GpuType& type : site.gpus) {
    if (asks_for_type(job, type) && (wait.gpu == store::kAnyGpu || !type.constraint.empty()))
      wait.gpu = type.name;
  }
  if (on_every_node != nullptr) wait.gpu_count = std::max(wait.gpu_count, wait.nodes * on_every_node->count);
}

}  // namespace

int count_in(const std::string& text) {
  constexpr double kMost = 1e6;
  const double count = to_number(text).value_or(0);
  return count > 0 && count <= kMost ? static_cast<int>(count) : 0;
}

std::optional<double> plausible_seconds(std::optional<double> seconds) {
  constexpr double kMost = 1e11;
  return seconds > 0 && seconds < kMost ? seconds : std::nullopt;
}

bool waits_for_own_limit(const spec::Site& site, const store::AttemptObserved& attempt) {
  const auto is_own_limit = site.traits().is_own_limit;
  return attempt.reason && is_own_limit != nullptr && is_own_limit(*attempt.reason);
}

store::Waits waits_of(const std::vector<PastJob>& jobs, const spec::Site& site, Period period) {
  store::Waits waits;
  std::map<std::string, store::Wait> arrays;
  for (const PastJob& job : jobs) {
    const store::AttemptObserved& attempt = job.attempt;
    const double until = attempt.started.value_or(attempt.ended.value_or(period.now));
    if (!attempt.eligible || *attempt.eligible < period.since || until < *attempt.eligible) continue;
    store::Wait wait{.cluster = site.name,
                     .job_id = job.id.substr(0, job.id.find_first_of("_+[")),
                     .partition = attempt.partition.value_or(""),
                     .gpu_count = job.gpu_count,
                     .nodes = std::max(1, job.nodes),
                     .walltime_s = plausible_seconds(job.walltime),
                     .eligible = *attempt.eligible,
                     .seconds = until - *attempt.eligible,
                     .started = attempt.started.has_value(),
                     .preempted = attempt.state == store::JobState::kPreempted,
                     .own_limit = waits_for_own_limit(site, attempt)};
    if (wait.started) wait.run_s = std::max(0.0, attempt.ended.value_or(period.now) - until);
    name_gpus(job, site, wait);
    if (wait.job_id == job.id) {
      waits.push_back(wait);
      continue;
    }
    const auto order = [](const store::Wait& one) {
      return std::pair(!one.started, one.eligible + one.seconds);
    };
    store::Wait& first = arrays.emplace(wait.job_id, wait).first->second;
    if (order(wait) < order(first)) first = wait;
  }
  for (const auto& [id, first] : arrays) waits.push_back(first);
  return waits;
}

}  // namespace trawl::scheduler
