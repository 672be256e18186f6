#include "worker/runner/telemetry/telemetry.h"

#include <cmath>

#include "common/os/clock.h"

namespace trawl::runner {
namespace {

// It doubles up to the usual one, so that a short trial is seen too.
constexpr double kFirstInterval = 0.1;
constexpr double kUsualInterval = 0.5;
constexpr std::size_t kMostSamples = 1024;
constexpr std::size_t kMostPoints = 60;
// CPU time comes in hundredths of a second.
constexpr double kShortestWindow = 0.2;
constexpr double kDriverLag = 1;

void note(Measurements& figures, const char* name, const std::optional<double>& value) {
  if (value) figures[name] = *value;
}

// Three decimals keep the journal small.
void put(Json& point, const char* name, const std::optional<double>& value) {
  if (value)
    point[name] = *value < 1000 ? Json(std::round(*value * 1000) / 1000) : Json(std::llround(*value));
}

}  // namespace

Telemetry::Telemetry(std::vector<Gpu> gpus) : gpus_(std::move(gpus)), interval_(kFirstInterval) {
  add(meter_.totals_of_the_ended());
}

void Telemetry::add(TreeUsage tree) {
  Sample& sample = samples_.emplace_back(Sample{steady_time(), tree});
  ram_peak_ = std::max(ram_peak_, tree.ram);
  next_sample_ = sample.time + interval_;
  for (const Gpu& gpu : gpus_) sample.gpus.push_back(gpu.read());
  for (const GpuReading& reading : sample.gpus) gpu_memory_peak_ = std::max(gpu_memory_peak_, reading.memory);
}

void Telemetry::sample() {
  if (samples_.size() == kMostSamples) {
    for (std::size_t i = 1; i < kMostSamples / 2; ++i) samples_[i] = samples_[2 * i];
    samples_.resize(kMostSamples / 2);
    interval_ *= 2;
  }
  interval_ = std::max(interval_, std::min(2 * interval_, kUsualInterval));
  add(meter_.read());
}

void Telemetry::sample_if_due() {
  if (steady_time() >= next_sample_) sample();
}

void Telemetry::finish() { add(meter_.totals_of_the_ended()); }

std::optional<double> Telemetry::rate_of(Samples samples, std::optional<double> TreeUsage::*counter) {
  const auto &first = samples.front().tree.*counter, &last = samples.back().tree.*counter;
  if (!first || !last) return std::nullopt;
  return std::max(0.0, *last - *first) / (samples.back().time - samples.front().time);
}

template <typename Reading>
std::optional<double> Telemetry::mean_of(Samples samples, Reading reading, std::optional<std::size_t> gpu) {
  double sum = 0, count = 0;
  for (const Sample& sample : samples.subspan(1)) {
    for (std::size_t i = 0; i < sample.gpus.size(); ++i) {
      const std::optional<double> value = std::invoke(reading, sample.gpus[i]);
      if (!value || i != gpu.value_or(i)) continue;
      sum += *value;
      ++count;
    }
  }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

// The counter covers just these samples, where a reading of the power looks back.
std::optional<double> Telemetry::power_by_counter(Samples samples) {
  const Sample &first = samples.front(), &last = samples.back();
  if (first.gpus.empty() || last.time - first.time < kDriverLag) return std::nullopt;
  double joules = 0;
  for (std::size_t gpu = 0; gpu < first.gpus.size(); ++gpu) {
    const auto before = first.gpus[gpu].energy_j, after = last.gpus[gpu].energy_j;
    if (!before || !after) return std::nullopt;
    joules += *after - *before;
  }
  return joules / (last.time - first.time) / static_cast<double>(first.gpus.size());
}

void Telemetry::summarise_gpus(Samples measured, Measurements& figures) const {
  // The driver's utilisation and power look back up to a second, which at first is start-up.
  Samples settled = measured;
  while (settled.size() > 2 && settled[1].time < measured.front().time + kDriverLag)
    settled = settled.subspan(1);
  note(figures, "gpu_utilization", mean_of(settled, &GpuReading::utilization));
  note(figures, kOccupancyMetric, mean_of(measured, &GpuReading::occupancy));
  note(figures, "gpu_throttled_share", mean_of(measured, &GpuReading::throttled));
  note(figures, "gpu_power_w", mean_of(settled, &GpuReading::power_w));
  note(figures, "gpu_power_w", power_by_counter(measured));
  note(figures, "gpu_memory_used", gpu_memory_peak_);

  const Sample &first = samples_.front(), &last = samples_.back();
  double joules = 0;
  for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
    const auto before = first.gpus[gpu].energy_j, after = last.gpus[gpu].energy_j;
    // Cards before Volta have no counter.
    const auto watts = mean_of(samples_, &GpuReading::power_w, gpu);
    if (!(before && after) && !watts) return;
    joules += before && after ? *after - *before : watts.value_or(0) * (last.time - first.time);
  }
  if (!gpus_.empty()) figures["gpu_energy_j"] = joules;
}

Measurements Telemetry::summary(const Window& measured, int cpus) const {
  const auto begin = std::ranges::lower_bound(samples_, measured.begin, {}, &Sample::time);
  Samples steady(begin, std::max(begin, std::ranges::upper_bound(samples_, measured.end, {}, &Sample::time)));
  const bool is_too_short = steady.empty() || steady.back().time - steady.front().time < kShortestWindow;
  if (is_too_short) steady = samples_;

  Measurements figures;
  const TreeUsage& total = samples_.back().tree;
  figures["wall_s"] = samples_.back().time - samples_.front().time;
  note(figures, "cpu_s", total.cpu_seconds);
  note(figures, "storage_bytes", total.storage_bytes);
  if (total.cpu_seconds) note(figures, "ram_peak", ram_peak_);
  if (const auto cores = total.cpu_seconds ? rate_of(steady, &TreeUsage::cpu_seconds) : std::nullopt) {
    figures["cpu_cores"] = *cores;
    figures["cpu_share"] = *cores / cpus;
  }
  // Start-up reads the program itself, which says nothing of its data.
  if (total.storage_bytes && !is_too_short) {
    note(figures, "storage_bytes_per_s", rate_of(steady, &TreeUsage::storage_bytes));
    note(figures, "read_bytes_per_s", rate_of(steady, &TreeUsage::read_bytes));
  }
  summarise_gpus(steady, figures);
  return figures;
}

Json Telemetry::series() const {
  Json points = Json::array();
  // The last sample is of a trial that has gone.
  const std::size_t last = samples_.size() - 2;
  const std::size_t stride = 1 + last / kMostPoints;
  for (std::size_t from = 0; from < last; from += stride) {
    const Samples part = Samples(samples_).subspan(from, 1 + std::min(stride, last - from));
    // The reading at the stop may follow another so closely that one tick of CPU time would be a spike.
    if (part.back().time - part.front().time < kFirstInterval / 2) continue;
    Json& point = points.emplace_back(Json::object());
    put(point, "seconds", part.back().time - samples_.front().time);
    put(point, "cpu_cores", rate_of(part, &TreeUsage::cpu_seconds));
    put(point, "storage_bytes_per_s", rate_of(part, &TreeUsage::storage_bytes));
    put(point, "ram", part.back().tree.ram);
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      Json& gpu = point["gpus"].emplace_back(Json::object());
      put(gpu, "utilization", mean_of(part, &GpuReading::utilization, i));
      put(gpu, "memory", mean_of(part, &GpuReading::memory, i));
      put(gpu, "power_w", mean_of(part, &GpuReading::power_w, i));
      put(gpu, "throttled", mean_of(part, &GpuReading::throttled, i));
    }
  }
  return points;
}

}  // namespace trawl::runner
