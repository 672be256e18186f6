// The trial protocol's events, each as one line of JSON.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "worker/data/loading/phases.h"
#include "worker/train/failure.h"
#include "worker/train/operator_table.h"
#include "worker/train/ranks/traffic.h"
#include "worker/train/step_timer.h"

namespace trawl::worker {

using Provenance = std::map<std::string, std::variant<std::string, std::int64_t, bool>>;

struct StartFacts {
  std::string_view mode;
  std::optional<std::uint64_t> epoch_samples;
  std::optional<int> prefetch;
  std::optional<std::string> gpu_uuid;
  Provenance provenance;
};

// What the host knows of a step when it has issued it.
struct StepFacts {
  std::int64_t samples = 0;
  std::optional<std::uint64_t> epoch;
  std::optional<bool> optimizer_step;
  std::optional<data::PhaseSeconds> loading;
};

std::string start_event(const StartFacts& facts);
std::string step_event(const StepFacts& facts, const StepTime& time);
std::string metric_event(std::string_view name, double value);
std::string communication_event(const Traffic& traffic);
std::string profile_event(const std::string& file, const std::vector<OperatorTime>& operators);
std::string error_event(const FailureReport& failure);

}  // namespace trawl::worker
