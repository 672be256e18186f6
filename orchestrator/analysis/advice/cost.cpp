// What each choice is charged, in the site's own unit.
#include <fmt/format.h>

#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {
namespace {

// "25% less"
std::string as_change(double ratio) {
  constexpr double kTooSmallToSay = 0.005;
  if (std::abs(ratio - 1) < kTooSmallToSay) return "the same";
  return ratio >= 2 ? as_ratio(ratio) + " as much"
                    : fmt::format("{} {}", as_percent(std::abs(ratio - 1)), ratio < 1 ? "less" : "more");
}

std::optional<std::string> what_raises_bill(const SweepResults& results, const Measured& one,
                                            const plan::Charge& charge) {
  constexpr double kMaterial = 1.02;
  if (charge.gpus <= 0 || charge.total <= kMaterial * charge.gpus || charge.cpus + charge.mem <= 0)
    return std::nullopt;
  return fmt::format("With {}, the {} the bill to {} that of the GPU alone.", results.name(one),
                     charge.cpus >= charge.mem ? "CPUs raise" : "memory raises",
                     as_ratio(charge.total / charge.gpus));
}

}  // namespace

std::optional<Answer> answer_cost(const SweepResults& results, const Choices& choices) {
  if (choices.cheapest == nullptr) return std::nullopt;
  const Measured &soonest = *choices.soonest(), &cheapest = *choices.cheapest;
  const std::string& unit = cheapest.of_cluster->site.prices.unit;
  const auto forecast_of = [&](const Measured& one) {
    return results.forecaster(one).forecast(choices.work.samples);
  };
  const Measured* start = results.start_for(*choices.chosen());
  const double starting_cost =
      start != nullptr && !start->stands_in() && start->of_cluster->site.prices.unit == unit
          ? forecast_of(*start).cost().value_or(0)
          : 0;

  const auto describe = [&](const Measured& one) {
    const plan::Forecast forecast = forecast_of(one);
    const auto cost = forecast.cost();
    std::string text;
    if (cost && choices.work.is_known())
      text = fmt::format(" It costs {} {} and takes {}.", format_figure(*cost), unit,
                         format_duration(forecast.total_s()));
    if (cost && starting_cost > 0 && &one != start)
      text += fmt::format(" Compared with where you began, you pay {}.", as_change(*cost / starting_cost));
    return text;
  };

  Answer answer{"cost", "Which choice costs least?"};
  const auto least = forecast_of(cheapest).cost(), of_soonest = forecast_of(soonest).cost();
  answer.figures = {{"cost_unit", unit},
                    {"cheapest_trial_id", cheapest.id},
                    {"cheapest_cost", json_or_null(least)},
                    {"soonest_trial_id", soonest.id},
                    {"soonest_cost", json_or_null(of_soonest)},
                    {"baseline_cost", starting_cost > 0 ? Json(starting_cost) : Json()}};
  for (const Measured* one : choices.ranked) {
    if (const auto hourly = forecast_of(*one).hourly) {
      answer.evidence.push_back(fmt::format("{} is charged {} {} an hour.", results.name(*one),
                                            format_figure(hourly->total), one->of_cluster->site.prices.unit));
    }
  }
  Strings steps;
  if (&soonest == &cheapest) {
    answer.verdict = "same";
    answer.summary = fmt::format("{} is the cheapest as well as the soonest.{}", results.name(cheapest),
                                 describe(cheapest));
  } else {
    answer.verdict = "differs";
    answer.summary = fmt::format("{} is the cheapest.{} {} is the soonest.{}", results.name(cheapest),
                                 describe(cheapest), results.name(soonest), describe(soonest));
    if (choices.goal != Goal::kCheapest) steps.emplace_back("To request the cheapest, add --goal cheapest.");
  }
  const auto charge = forecast_of(*choices.chosen()).hourly;
  if (const auto raised = charge ? what_raises_bill(results, *choices.chosen(), *charge) : std::nullopt)
    steps.push_back(*raised);
  if (!steps.empty()) answer.next_step = join(steps, " ");
  return answer;
}

}  // namespace trawl::analysis
