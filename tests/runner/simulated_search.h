// An adaptive search by the runner's own selector and stop rule, over trials whose steps are made up.
#pragma once

#include <cmath>

#include "worker/runner/job/trial_selector.h"
#include "worker/runner/trial/verdict.h"

namespace trawl::runner {

struct Landscape {
  std::string name;
  Space space;
  // The true rate, in steps a second. Nothing for a configuration that runs out of memory.
  std::map<Point, std::optional<double>> rates;

  double best() const {
    return std::ranges::max_element(rates, {}, [](const auto& entry) { return entry.second; })
        ->second.value();
  }
};

inline constexpr double kStepNoise = 0.1;
inline constexpr double kStepCorrelation = 0.5;

// Adds the time of all its steps to `seconds`.
inline TrialResult simulate_trial(const std::optional<double>& rate, const std::optional<Race>& race,
                                  std::mt19937_64& random, double& seconds) {
  if (!rate) return {.state = TrialState::kOutOfMemory};
  const WorkItem work{.measure = {.max_time = HUGE_VAL}};
  std::normal_distribution<double> normal;
  Reported reported;
  StopRule rule(work.measure, race);
  Ending ending;
  for (double noise = normal(random); ending.stop == Stop::kNotYet;
       ending.stop = rule.judge(reported.steps)) {
    noise = kStepCorrelation * noise + std::sqrt(1 - kStepCorrelation * kStepCorrelation) * normal(random);
    const double step = (1 + kStepNoise * noise) / *rate;
    reported.steps.add({{1, 1, step}});
    seconds += step;
  }
  return judge(work, reported, ending);
}

inline double seconds_for_grid(const Landscape& landscape) {
  std::mt19937_64 random(1);
  double seconds = 0;
  for (const auto& [point, rate] : landscape.rates) simulate_trial(rate, {}, random, seconds);
  return seconds;
}

struct SearchOutcome {
  // The winner's true rate, as a share of the best.
  double quality = 0;
  double seconds = 0;
  // After each run: the two figures above, as they stood.
  std::vector<std::pair<double, double>> history;

  TRAWL_JSON(SearchOutcome, quality, seconds, history)
};

// For a search to fill in.
inline TrialOrder blank_order(const std::string& id = "", int most_cpus = 1) {
  TrialOrder order{{.resources = {.cpus = most_cpus}}, id};
  order.blank = true;
  return order;
}

// With a stage's default settings.
inline SearchOutcome simulate_search(const Landscape& landscape, int seed) {
  const StageRules rules{.tolerance = 0.03, .remeasure = 3, .space = landscape.space, .seed = seed};
  std::deque<TrialOrder> blanks;
  while (std::ssize(blanks) < default_search_budget(landscape.space))
    blanks.push_back(blank_order(std::to_string(blanks.size())));
  TrialSelector selector(rules, blanks, {}, false);
  std::mt19937_64 random(seed);
  SearchOutcome outcome;
  std::map<Point, double> done;
  while (const auto run = selector.next()) {
    const Point point = landscape.space.find(run->order.swept).value();
    TrialResult result = simulate_trial(landscape.rates.at(point), run->race, random, outcome.seconds);
    result.cache = CacheState::kWarm;
    selector.learn(*run, result);
    if (result.state == TrialState::kDone) done[point] = result.rate.value().value;
    const auto leader = std::ranges::max_element(done, {}, [](const auto& entry) { return entry.second; });
    if (leader != done.end()) outcome.quality = landscape.rates.at(leader->first).value() / landscape.best();
    outcome.history.emplace_back(outcome.seconds, outcome.quality);
  }
  return outcome;
}

}  // namespace trawl::runner
