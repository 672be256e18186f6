#include "worker/train/trial_report.h"

#include <algorithm>
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "worker/train/peak_flops.h"

namespace trawl::worker {

TrialReport::TrialReport(const Settings& settings, Pipeline& pipeline, RunnerLink& runner)
    : settings_(settings), pipeline_(pipeline), runner_(runner) {
  StartFacts facts{.mode = name_of(settings.mode), .provenance = provenance()};
  if (pipeline.dataset && pipeline.dataset->info().has_epochs) {
    const int ranks = settings.placement.ranks;
    facts.epoch_samples = (pipeline.dataset->info().samples + ranks - 1) / ranks;
  }
  if (const auto& gpu = pipeline.device.capabilities().gpu) facts.gpu_uuid = gpu->uuid;
  if (pipeline.loader && settings.mode != Mode::kSynthetic)
    facts.prefetch = pipeline.loader->prefetch_depth();
  runner_.send(start_event(facts));
}

// With what the parameters leave open: the model's sizes, and the optimisations that are on by default.
Provenance TrialReport::provenance() const {
  Provenance facts = pipeline_.device.provenance(settings_);
  if (pipeline_.communicator) facts[std::string(builtin::kBackend.name)] = pipeline_.use.backend;
  if (pipeline_.allreduce) {
    facts[std::string(builtin::kMessageSize.name)] = settings_.message_size;
    return facts;
  }
  facts["seed"] = std::int64_t{kSeed};
  facts[std::string(builtin::kPinMemory.name)] = pipeline_.use.pin_memory;
  if (!pipeline_.trainer) return facts;
  facts["model_parameters"] = pipeline_.trainer->parameter_count();
  const Architecture& model = pipeline_.architecture;
  const auto add_size = [&](const builtin::IntegerParameter& parameter, std::int64_t size) {
    if (size > 0) facts[std::string(parameter.name)] = size;
  };
  add_size(builtin::kLayers, model.layers);
  add_size(builtin::kWidth, model.width);
  add_size(builtin::kHeads, model.heads);
  add_size(builtin::kPatchSize, model.patch_size);
  if (model.has_attention())
    facts[std::string(builtin::kFusedAttention.name)] = pipeline_.use.fused_attention;
  if (settings_.trains()) {
    facts[std::string(builtin::kOptimizer.name)] = settings_.optimizer;
    facts[std::string(builtin::kFusedOptimizer.name)] = pipeline_.use.fused_optimizer;
  }
  if (pipeline_.communicator) facts[std::string(builtin::kBucketSize.name)] = settings_.bucket_size;
  return facts;
}

void TrialReport::add_round(const StepTime& time) {
  const auto wait = std::ranges::find(time.phases, kCommunicationPhase, &PhaseTime::name);
  traffic_.add_step(pipeline_.communicator->take_round(), wait != time.phases.end() ? wait->seconds : 0);
  if (pipeline_.allreduce) latencies_.add(time.seconds);
}

void TrialReport::send_metrics(bool is_last) {
  if (traffic_.steps > 0) runner_.send(communication_event(traffic_));
  if (pipeline_.allreduce) return send_bandwidth();
  const bool is_first = !std::exchange(constants_sent_, true);
  if (is_first) send_constants();
  if (const auto bytes = pipeline_.device.peak_gpu_bytes(); bytes && pipeline_.feeder) {
    send("gpu_memory", static_cast<double>(*bytes));
    // In the first step, cuDNN's autotuning takes whatever memory there is.
    if (is_first) pipeline_.device.forget_peak_gpu_bytes();
  }
  send_corruption();
  send_latencies();
  if (pipeline_.trainer) send_loss(is_last);
}

// As nccl-tests defines them. In a ring, each rank sends 2 (n - 1) / n times the message.
void TrialReport::send_bandwidth() {
  const double seconds = latencies_.mean();
  if (seconds <= 0) return;
  const double ranks = settings_.placement.ranks;
  const double algorithm = static_cast<double>(pipeline_.allreduce->bytes_per_step()) / seconds;
  send("algorithm_bytes_per_s", algorithm);
  send("bus_bytes_per_s", algorithm * 2 * (ranks - 1) / ranks);
}

void TrialReport::send_constants() {
  const data::DatasetInfo& info = pipeline_.dataset->info();
  if (info.kind == data::SampleKind::kTokens)
    send("tokens_per_sample", static_cast<double>(info.input.shape[0]));
  if (!pipeline_.trainer) return;
  if (const double flops = pipeline_.trainer->flops_per_sample(); flops > 0) send("flops_per_sample", flops);
  const std::optional<GpuDescription>& gpu = pipeline_.device.capabilities().gpu;
  if (const auto peak = gpu ? peak_flops(gpu->name, settings_.precision) : std::nullopt)
    send("peak_flops", *peak);
}

void TrialReport::send_corruption() {
  if (!pipeline_.dataset->info().has_epochs || pipeline_.noise) return;
  const data::CorruptionReport report = pipeline_.dataset->corruption().report();
  for (; corrupt_named_ < report.named.size(); ++corrupt_named_) {
    const data::CorruptItem& item = report.named[corrupt_named_];
    std::cerr << "trawl-worker: skipped " << item.name << ": " << item.cause << '\n';
  }
  send("corrupt_files", static_cast<double>(report.count));
}

void TrialReport::send_latencies() {
  const std::vector<int> percents = {50, 95, 99};
  const std::vector<double> seconds = latencies_.percentiles(percents);
  for (std::size_t index = 0; index < seconds.size(); ++index) {
    send("latency_p" + std::to_string(percents[index]) + "_s", seconds[index]);
  }
}

void TrialReport::send_loss(bool is_last) {
  const std::optional<double> loss =
      is_last ? pipeline_.trainer->take_mean_loss() : pipeline_.trainer->take_earlier_mean_loss();
  if (!loss) return;
  if (!std::isfinite(*loss)) {
    throw std::runtime_error(
        "the loss is no longer finite, so these steps are not real training; try a larger batch_size, "
        "another precision or the optimizer adamw");
  }
  send("loss", *loss);
}

}  // namespace trawl::worker
