#include "worker/runner/ranks/job_events.h"

#include "common/os/clock.h"

namespace trawl::runner {
namespace {

// After the first step of any rank, how long the others have before they are taken to report nothing.
constexpr double kPatienceWithSilence = 15;
// So many are kept, to start again with a rank that is heard of late.
constexpr std::int64_t kStepsKept = 1024;

bool is_peak_of_memory(const std::string& metric) {
  return metric == kGpuMemoryMetric || (metric.starts_with("cuda.") && metric.ends_with("_peak"));
}

}  // namespace

JobEvents::JobEvents(int ranks, bool certain, bool measures_steps, Reported& job)
    : expected_(ranks), certain_(certain), measures_steps_(measures_steps), job_(job) {
  for (int number = 0; number < (certain ? ranks : 1); ++number) rank(number);
}

RankEvents& JobEvents::rank(int number) {
  if (!ranks_.contains(number))
    ranks_.emplace(number, RankEvents{EventReader(measures_steps_)})
        .first->second.reader.reported.is_measuring = job_.is_measuring;
  return ranks_.at(number);
}

void JobEvents::take(int number, std::string_view lines) {
  RankEvents& events = rank(number);
  const int earlier_restarts = events.reader.restarts();
  events.reader.take(lines);
  if (events.reader.restarts() > earlier_restarts) events.first_step = 0;
  if (events.reader.restarts() > restarts_) {
    restarts_ = events.reader.restarts();
    first_step_seen_.reset();
    start_again({});
  }
  if (events.reader.reported.error && events.fault_seen == 0) events.fault_seen = steady_time();
  if (!first_step_seen_ && is_current(events) && events.steps_read() > 0) first_step_seen_ = steady_time();
}

void JobEvents::stop_measuring() {
  job_.is_measuring = false;
  for (auto& [number, events] : ranks_) events.reader.reported.is_measuring = false;
}

std::int64_t JobEvents::step_events() const {
  std::int64_t most = 0;
  for (const auto& [number, events] : ranks_) most = std::max(most, events.reader.step_events());
  return most;
}

std::optional<double> JobEvents::waiting_since() const {
  if (expected_ == 1 && members_.size() < 2) return std::nullopt;
  return first_step_seen_ && job_.steps.reported_steps() > 0 ? job_.last_step_seen : first_step_seen_;
}

std::vector<int> JobEvents::choose_members(bool is_over) const {
  std::vector<int> stepping;
  bool others_spoke = false;
  for (const auto& [number, events] : ranks_) {
    if (is_current(events) && events.steps_read() > 0) stepping.push_back(number);
    others_spoke = others_spoke || (number > 0 && events.reader.has_heard_anything());
  }
  if (!first_step_seen_ || std::ssize(stepping) >= expected_) return stepping;
  const bool may_come = !is_over && steady_time() < *first_step_seen_ + kPatienceWithSilence;
  return may_come || (certain_ && others_spoke) ? std::vector<int>{} : stepping;
}

void JobEvents::start_again(std::vector<int> members) {
  members_ = std::move(members);
  if (measures_steps_) job_.steps = {};
  next_step_ = 0;
  for (auto& [number, events] : ranks_) {
    if (is_current(events)) next_step_ = std::max(next_step_, events.first_step);
    events.log = {};
    events.lead = 0;
  }
}

void JobEvents::merge_step() {
  const auto step_of = [&](const RankEvents& events) -> const Step& {
    return events.reader.steps[next_step_ - events.first_step];
  };
  Step whole = step_of(ranks_.at(members_[0]));
  if (members_.size() > 1) {
    // Ranks that wait for each other draw the line between steps at slightly different moments, so the
    // longest of each step would add up to more than any of them took. The job's clock is that of the last
    // rank.
    whole.span = {1};
    for (int number : members_) {
      RankEvents& events = ranks_.at(number);
      const Step& step = step_of(events);
      events.log.add(step);
      whole.span.samples += step.span.samples;
      whole.span.seconds = std::max(whole.span.seconds, step.span.seconds - events.lead);
      for (const auto& [name, seconds] : step.span.phases)
        whole.span.phases[name] += seconds / static_cast<double>(members_.size());
    }
    // The first step holds start-up, which no later one makes up for.
    for (int number : job_.steps.reported_steps() > 0 ? members_ : std::vector<int>{}) {
      RankEvents& events = ranks_.at(number);
      events.lead = std::max(0.0, events.lead + (whole.span.seconds - step_of(events).span.seconds));
    }
  }
  whole.span.samples *= scale();
  job_.add_step(whole);
  ++next_step_;
}

void JobEvents::merge_facts() {
  std::optional<double> epoch_samples;
  for (int number : members_) {
    RankEvents& events = ranks_.at(number);
    const Reported& own = events.reader.reported;
    if (own.epoch_samples) {
      epoch_samples = epoch_samples.value_or(0) + *own.epoch_samples;
      events.log.set_epoch_samples(*own.epoch_samples);
    }
    events.log.set_prefetch(own.prefetch.value_or(0));
  }
  const Reported& first = ranks_.at(0).reader.reported;
  if (epoch_samples) job_.steps.set_epoch_samples(*epoch_samples * scale());
  job_.steps.set_prefetch(first.prefetch.value_or(0));
  job_.profile = first.profile;
  for (const auto& [number, events] : ranks_) {
    if (!job_.error) job_.error = events.reader.reported.error;
    job_.startup = std::max(job_.startup, events.reader.reported.startup);
  }
}

void JobEvents::merge_last_facts() {
  const Reported& first = ranks_.at(0).reader.reported;
  job_.mode = first.mode;
  job_.provenance = first.provenance;
  job_.used_params = first.used_params;
  Measurements metrics = first.metrics;
  for (const auto& [number, events] : ranks_) {
    job_.has_diverged = job_.has_diverged || events.reader.reported.has_diverged;
    for (const auto& [name, value] : number == 0 ? Measurements{} : events.reader.reported.metrics) {
      if (is_peak_of_memory(name)) metrics[name] = std::max(metrics[name], value);
    }
  }
  for (const char* name : {"epoch_samples", "peak_flops"}) {
    if (!metrics.contains(name)) continue;
    double sum = 0;
    for (int number : members_) {
      const Measurements& own = ranks_.at(number).reader.reported.metrics;
      sum += own.contains(name) ? own.at(name) : metrics[name];
    }
    if (!members_.empty()) metrics[name] = sum * scale();
  }
  job_.metrics.merge(metrics);
}

void JobEvents::merge(bool is_over) {
  if (job_.is_measuring) {
    if (auto members = choose_members(is_over); members != members_) start_again(std::move(members));
    const auto has_step = [&](int number) { return ranks_.at(number).steps_read() > next_step_; };
    while (!members_.empty() && std::ranges::all_of(members_, has_step)) merge_step();
    for (auto& [number, events] : ranks_) {
      for (; events.first_step + kStepsKept < next_step_ && events.reader.steps.size() > 1;
           ++events.first_step)
        events.reader.steps.pop_front();
    }
  }
  merge_facts();
  if (is_over) merge_last_facts();
}

}  // namespace trawl::runner
