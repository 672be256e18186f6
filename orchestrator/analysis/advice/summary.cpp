#include "orchestrator/analysis/advice/summary.h"

#include <fmt/format.h>
#include <algorithm>

namespace trawl::analysis {

namespace {

constexpr std::size_t kMostSentences = 5;

std::string what_to_do(const SweepResults& results, const Measured& chosen, const Request& request,
                       Goal goal) {
  if (request.changes && request.changes->empty()) {
    return fmt::format(
        "Change nothing: with your batch size, no other setting or GPU type that was tried is clearly {}.",
        goal == Goal::kCheapest ? "cheaper" : "faster");
  }
  const Resources& resources = request.resources;
  const char* each = resources.ranks() > 1 ? " a rank" : "";
  std::string text = fmt::format(
      "Use {}{}, with {}{}{}", results.name(chosen),
      results.sweep.clusters.size() > 1 ? "" : " on " + chosen.cluster, counted(resources.cpus, "CPU"),
      resources.mem ? fmt::format(" and {} of memory", format_bytes(*resources.mem)) : "", each);
  const Settings settings = params_and_env(request.params, request.env);
  return text + (settings.empty() ? "." : fmt::format(", and set {}.", describe_settings(settings)));
}

std::optional<std::string> time_for_job(const SweepResults& results, const Choices& choices,
                                        const Request& request) {
  if (!choices.work.is_known() || choices.work.source == "time_limit") return std::nullopt;
  const auto time_with = [&](const Measured& one) {
    const plan::Forecast forecast = results.forecaster(one).forecast(choices.work.samples);
    return format_duration(forecast.total_with_wait(0));
  };
  const Measured* start = results.start_for(*choices.chosen());
  return fmt::format("Your job takes {}{}, plus its wait in the queue.", time_with(*choices.chosen()),
                     request.gain && request.gain->beyond_noise ? " instead of " + time_with(*start) : "");
}

bool changes_batch(const Request& request) {
  const auto& settings = request.params.items();
  return std::any_of(settings.begin(), settings.end(),
                     [](const auto& entry) { return sizes_batch(entry.key()); });
}

}  // namespace

Strings describe_missing_gpus(const SweepResults& results) {
  Strings sentences;
  const auto named = [&](const auto& place) {
    return results.sweep.clusters.size() > 1 ? fmt::format("{} on {}", place.second, place.first)
                                             : place.second;
  };
  for (const auto& place : results.late) {
    sentences.push_back(fmt::format(
        "{} is still in the queue, and counts once it comes; 'trawl cancel --gpu {}' gives it up.",
        named(place), place.second));
  }
  for (const auto& [place, cause] : results.unmeasured) {
    if (place.second != protocol::kNoGpu && !results.late.contains(place))
      sentences.push_back(fmt::format("{} has no result: {}.", named(place), cause));
  }
  return sentences;
}

Strings summarise(const SweepResults& results, const Choices& choices, const Request& request,
                  const std::vector<Answer>& answers) {
  const Measured& chosen = *choices.chosen();
  Strings lines = {what_to_do(results, chosen, request, choices.goal)};
  std::ranges::copy(request.rate_and_gain, std::back_inserter(lines));
  // What could mislead comes before what is only good to know.
  if (changes_batch(request))
    lines.emplace_back(
        "Another batch size changes what the model learns, so check that it still converges as soon.");
  if (const Strings missing = describe_missing_gpus(results); !missing.empty()) lines.push_back(missing[0]);
  for (const Answer& answer : answers) {
    const bool is_the_goal = answer.topic == "cost" && choices.goal == Goal::kCheapest;
    if (is_the_goal || (answer.topic == "slow_code" && answer.verdict == "found"))
      lines.push_back(answer.summary);
  }
  for (const Answer& answer : answers) {
    if (answer.topic == "batch_size" && answer.verdict == "faster_if_checked")
      lines.push_back(answer.summary);
  }
  if (const auto time = time_for_job(results, choices, request)) lines.push_back(*time);
  lines.resize(std::min(lines.size(), kMostSentences));
  return lines;
}

}  // namespace trawl::analysis
