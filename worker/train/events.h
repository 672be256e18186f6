// The trial protocol's events, each as one line of JSON.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "worker/train/failure.h"
#include "worker/train/step_timer.h"

namespace trawl::worker {

using Provenance = std::map<std::string, std::variant<std::string, std::int64_t, bool>>;

std::string start_event(std::string_view mode, std::optional<std::uint64_t> epoch_samples,
                        const Provenance& provenance);
std::string step_event(int samples, const StepTime& time);
std::string metric_event(std::string_view name, double value);
std::string error_event(const Failure& failure);

}  // namespace trawl::worker
