#include "orchestrator/plan/forecast.h"

#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

#include "common/text/units.h"

namespace trawl::plan {
namespace {

// A job that is cut off just before its end waits all over again.
constexpr double kSpareWalltimeShare = 0.1;
constexpr double kLeastSpareWalltime = 5 * kMinute;

std::optional<double> walltime_limit(const spec::Site& site, const std::string& gpu, Resources needs) {
  needs.time.reset();
  return spec::allocate(site, gpu, needs, HUGE_VAL).max_time;
}

}  // namespace

double Forecast::gpu_hours() const { return job.gpu_count * total_with_wait(0) / kHour; }

std::optional<double> Forecast::cost() const {
  return hourly ? std::optional(hourly->total * total_with_wait(0) / kHour) : std::nullopt;
}

std::optional<double> chance_to_finish_first(const Forecast& first, const Forecast& second) {
  double fewest = HUGE_VAL;
  const auto waits_of = [&](const Forecast& one) {
    if (!one.has_queue) return std::vector<WaitChance>{{0, 1}};
    fewest = std::min(fewest, static_cast<double>(one.wait.count));
    return one.wait.distribution;
  };
  const std::vector<WaitChance> ours = waits_of(first), theirs = waits_of(second);
  if (ours.empty() || theirs.empty()) return std::nullopt;
  double chance = 0;
  for (const WaitChance& our : ours) {
    for (const WaitChance& their : theirs) {
      const double one = first.total_with_wait(our.seconds), other = second.total_with_wait(their.seconds);
      if (one <= other) chance += our.chance * their.chance * (one < other ? 1 : 0.5);
    }
  }
  // One more race, taken as even, so that a few waits never give certainty.
  return chance + (0.5 - chance) / (fewest + 1);
}

Forecaster::Forecaster(const spec::Sweep& sweep, const spec::Site& site, const store::Winner& measured,
                       const Measurements& measurements, const store::Waits& waits)
    : site_(&site),
      waits_(&waits),
      gpu_(measured.gpu),
      needs_(measured.resources),
      samples_per_s_(value_of(measured.rate).value_or(0)) {
  std::vector<double> stagings;
  for (const store::Wait& wait : waits) {
    if (wait.sweep != sweep.id || wait.cluster != site.name) continue;
    if (wait.staging_s) stagings.push_back(*wait.staging_s);
    if (wait.gpu == spec::allocated_gpu(site, gpu_) && wait.started) usual_partition_ = wait.partition;
  }
  const bool reads_in_place =
      measured.params.contains(kStorage) && measured.params[kStorage] == kSharedStorage;
  if (!stagings.empty() && !reads_in_place) setup_s_ = boost::math::statistics::median(stagings);
  setup_s_ += figure_in(measurements, "startup_s").value_or(0);
}

Forecast Forecaster::forecast(double samples) const {
  Forecast result{.setup_s = setup_s_, .run_s = samples_per_s_ > 0 ? samples / samples_per_s_ : HUGE_VAL};
  if (std::isinf(result.run_s)) return result;
  const double needed = result.run_s + setup_s_;
  result.job =
      real_job(*site_, gpu_, needs_, needed + std::max(kLeastSpareWalltime, kSpareWalltimeShare * needed));
  result.hourly = hourly_charge(*site_, result.job);
  result.has_walltime_limit = walltime_limit(*site_, gpu_, needs_).has_value();
  const double usable = result.job.walltime.value_or(0) - setup_s_;
  if (usable < result.run_s) result.allocations = std::ceil(result.run_s / std::max(usable, 1.0));
  // Local jobs wait only for each other.
  if (site_->is_local()) return result;

  result.has_queue = true;
  store::Wait job = as_wait(*site_, result.job);
  if (job.partition.empty()) job.partition = usual_partition_;
  const auto [queue, is_new] = queues_.try_emplace({job.partition, walltime_class(job)});
  if (is_new) queue->second = {expect_wait(*waits_, job), preemption_rate(*waits_, job)};
  result.wait = queue->second.first;
  result.preemptions = queue->second.second * needed;
  return result;
}

store::Wait as_wait(const spec::Site& site, const store::JobPlanned& job) {
  return {.cluster = site.name,
          .partition = job.partition,
          .gpu = job.gpu,
          .gpu_count = job.gpu_count,
          .nodes = job.resources.nodes,
          .walltime_s = job.walltime};
}

store::JobPlanned real_job(const spec::Site& site, const std::string& gpu, Resources needs,
                           double wanted_time) {
  // That limit was for the sweep's own jobs.
  needs.time.reset();
  const spec::Allocation allocation = spec::allocate(site, gpu, needs, wanted_time);
  const double rounded = std::ceil(std::max(wanted_time, allocation.min_time) / kMinute) * kMinute;
  return {.gpu = allocation.gpu,
          .resources = allocation.resources,
          .walltime = std::min(rounded, allocation.max_time.value_or(HUGE_VAL)),
          .gpu_count = std::max(allocation.gpu_count, needs.gpus()),
          .partition = allocation.partition,
          .qos = allocation.qos};
}

std::optional<double> samples_of_work(const Work& work, const std::vector<store::Winner>& measured,
                                      std::optional<double> starting_rate) {
  if (!work.epochs && !work.samples && work.seconds && starting_rate) return *work.seconds * *starting_rate;
  if (!work.epochs) return work.samples;
  const auto sized = std::ranges::find_if(measured, [](const auto& one) { return one.epoch_samples > 0; });
  return sized == measured.end() ? std::nullopt
                                 : std::optional(*work.epochs * sized->epoch_samples.value_or(0));
}

double samples_of_a_day(const std::vector<store::Winner>& measured) {
  double fastest = 0;
  for (const store::Winner& one : measured) fastest = std::max(fastest, value_of(one.rate).value_or(0));
  return kDay * fastest;
}

}  // namespace trawl::plan
