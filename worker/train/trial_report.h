// What a trial tells the runner, besides its steps.
#pragma once

#include <cstddef>

#include "worker/train/latencies.h"
#include "worker/train/pipeline.h"
#include "worker/train/ranks/traffic.h"
#include "worker/train/runner_link.h"

namespace trawl::worker {

inline constexpr std::string_view kCommunicationPhase = "communication";

class TrialReport {
 public:
  // Sends the `start` event.
  TrialReport(const Settings& settings, Pipeline& pipeline, RunnerLink& runner);

  void add_latency(double seconds) { latencies_.add(seconds); }
  // Counts the round of sums that belongs to a completed step.
  void add_round(const StepTime& time);
  // Only the last call waits for a GPU. Throws if the loss is no longer finite.
  void send_metrics(bool is_last);

 private:
  Provenance provenance() const;
  void send_bandwidth();
  void send_constants();
  void send_corruption();
  void send_latencies();
  void send_loss(bool is_last);
  void send(std::string_view name, double value) { runner_.send(metric_event(name, value)); }

  const Settings& settings_;
  Pipeline& pipeline_;
  RunnerLink& runner_;
  Latencies latencies_;
  Traffic traffic_;
  bool constants_sent_ = false;
  std::size_t corrupt_named_ = 0;
};

}  // namespace trawl::worker
