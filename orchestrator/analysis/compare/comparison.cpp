#include "orchestrator/analysis/compare/comparison.h"

#include <fmt/format.h>

#include <set>

#include "orchestrator/analysis/compare/rate_change.h"
#include "orchestrator/analysis/results/configurations.h"

namespace trawl::analysis {
namespace {

constexpr double kNoiseOnOneNode = 0.03;
// Like GPUs in one cluster differ by about this much (arXiv 2208.11035).
constexpr double kNoiseBetweenNodes = 0.08;

using plan::Configuration;

// Either may be null.
struct Counterparts {
  const Configuration* before = nullptr;
  const Configuration* after = nullptr;
  // These two are known if both have results.
  double noise = 0;
  RateChange change;

  bool have_results() const {
    return before != nullptr && after != nullptr && before->has_full_result() && after->has_full_result();
  }
};

std::vector<Configuration> collect_configurations(const TrialSource& trials) {
  std::vector<Configuration> rows;
  configurations_of(trials)([&](const Configuration& row) { rows.push_back(row); });
  return rows;
}

bool is_on_one_cluster(const std::vector<Configuration>& rows) {
  return std::ranges::all_of(rows, [&](const Configuration& row) { return row.cluster == rows[0].cluster; });
}

// In the order of `after`, then those that only `before` has.
std::vector<Counterparts> pair_up(const std::vector<Configuration>& before,
                                  const std::vector<Configuration>& after) {
  const bool ignores_cluster = is_on_one_cluster(before) && is_on_one_cluster(after);
  // The second pairs a stage's trials when it began from another winner, or the program's defaults changed.
  const std::vector<std::function<Json(const Configuration&)>> likenesses = {
      [](const Configuration& row) {
        return Json::array({row.stage, settings_of(row)});
      },
      [](const Configuration& row) {
        return Json::array({row.stage, row.swept});
      },
      settings_of};
  std::vector<Counterparts> pairs;
  pairs.reserve(after.size());
  for (const Configuration& row : after) pairs.push_back({nullptr, &row});
  std::set<const Configuration*> taken;
  for (const auto& likeness : likenesses) {
    const auto key = [&](const Configuration& row) {
      return Json::array({ignores_cluster ? "" : row.cluster, row.gpu, row.mode, likeness(row)});
    };
    std::multimap<Json, const Configuration*> unpaired;
    for (const Configuration& row : before) {
      if (!taken.contains(&row)) unpaired.emplace(key(row), &row);
    }
    for (Counterparts& pair : pairs) {
      if (pair.before != nullptr) continue;
      const auto [match, end] = unpaired.equal_range(key(*pair.after));
      if (match == end) continue;
      taken.insert(pair.before = match->second);
      unpaired.erase(match);
    }
  }
  for (const Configuration& row : before) {
    if (!taken.contains(&row)) pairs.push_back({&row, nullptr});
  }
  return pairs;
}

// Nothing if it is for the rates to say.
std::optional<Change> verdict_by_states(const Counterparts& pair) {
  if (pair.before == nullptr) return Change::kAdded;
  if (pair.after == nullptr) return Change::kRemoved;
  const Configuration &before = *pair.before, &after = *pair.after;
  if (!has_worked(before.state))
    return !has_worked(after.state)   ? Change::kNoResult
           : has_failed(before.state) ? Change::kMended
                                      : Change::kAdded;
  if (has_failed(after.state) || (after.failed_repeats > 0 && before.failed_repeats == 0))
    return Change::kBroken;
  if (!has_worked(after.state)) return Change::kNotRun;
  return pair.have_results() ? std::nullopt : std::optional(Change::kUnsure);
}

std::optional<ComparedSide> side_of_pair(const Configuration* one) {
  if (one == nullptr) return std::nullopt;
  return ComparedSide{
      one->id,    one->state,       one->cause,         value_of(one->rate), interval_of(one->rate),
      one->flags, one->runs.size(), one->failed_repeats};
}

// A trial that failed never said which values it used, so there only those that both have count.
std::map<std::string, ChangedValue> changed_settings(const Configuration& before,
                                                     const Configuration& after) {
  Settings first = settings_of(before), second = settings_of(after);
  Settings all = first;
  all.update(second);
  std::map<std::string, ChangedValue> changes;
  for (const auto& [name, value] : all.items()) {
    const bool is_known = (has_worked(before.state) && has_worked(after.state)) ||
                          (first.contains(name) && second.contains(name));
    if (is_known && first[name] != second[name]) changes[name] = {first[name], second[name]};
  }
  return changes;
}

void measure_changes(std::vector<Counterparts>& pairs, std::optional<double> noise) {
  std::vector<RatePair> rates;
  for (Counterparts& pair : pairs) {
    if (!pair.have_results()) continue;
    pair.noise = noise.value_or(pair.before->fact("host") == pair.after->fact("host") ? kNoiseOnOneNode
                                                                                      : kNoiseBetweenNodes);
    rates.push_back({*pair.before, *pair.after, pair.noise});
  }
  const std::vector<RateChange> changes = rate_changes(rates);
  auto next = changes.begin();
  for (Counterparts& pair : pairs) {
    if (pair.have_results()) pair.change = *next++;
  }
}

ComparedConfiguration describe_pair(const Counterparts& pair) {
  const Configuration& shown = pair.after != nullptr ? *pair.after : *pair.before;
  const auto& [change, interval] = pair.change;
  const Change by_rates = !interval            ? Change::kUnsure
                          : interval->high < 0 ? Change::kSlower
                          : interval->low > 0  ? Change::kFaster
                                               : Change::kWithinNoise;
  ComparedConfiguration row{shown.cluster,
                            shown.gpu,
                            shown.stage,
                            shown.mode,
                            shown.swept,
                            side_of_pair(pair.before),
                            side_of_pair(pair.after),
                            verdict_by_states(pair).value_or(by_rates)};
  if (pair.before == nullptr || pair.after == nullptr) return row;
  row.changed_settings = changed_settings(*pair.before, *pair.after);
  if (!pair.have_results()) return row;
  row.noise = pair.noise;
  row.change = change;
  row.change_ci95 = interval;
  const auto origin = [](const Configuration& one) { return one.reused_from.value_or(one.id); };
  row.same_measurement = origin(*pair.before) == origin(*pair.after) && change == 0;
  return row;
}

using FactValues = std::map<std::string, std::set<Json>>;

void note_facts(const Json& facts, const std::string& prefix, FactValues& values) {
  for (const auto& [name, value] : facts.items()) {
    if (value.is_object()) {
      note_facts(value, prefix + name + ".", values);
    } else if (!value.is_null()) {
      values[prefix + name].insert(value);
    }
  }
}

// Of the pairs that have results if there are any, so that a GPU type which only one sweep has is no change.
std::vector<ChangedFact> provenance_differences(std::vector<Counterparts> pairs) {
  if (std::ranges::any_of(pairs, &Counterparts::have_results))
    std::erase_if(pairs, [](const Counterparts& pair) { return !pair.have_results(); });
  FactValues before, after;
  for (const Counterparts& pair : pairs) {
    for (const auto& [row, values] : {std::pair(pair.before, &before), std::pair(pair.after, &after)}) {
      if (row == nullptr) continue;
      note_facts(row->provenance, "", *values);
      note_facts({{"cluster", row->cluster}, {"builtin_model", json_or_null(row->builtin_model)}}, "",
                 *values);
    }
  }
  for (const auto& entry : after) before.try_emplace(entry.first);
  std::vector<ChangedFact> differences;
  for (const auto& [name, values] : before) {
    if (values != after[name]) differences.push_back({name, values, after[name]});
  }
  return differences;
}

}  // namespace

Comparison compare_trials(const TrialSource& before, const TrialSource& after, std::optional<double> noise) {
  const std::vector<Configuration> earlier = collect_configurations(before),
                                   later = collect_configurations(after);
  std::vector<Counterparts> pairs = pair_up(earlier, later);
  measure_changes(pairs, noise);
  Comparison comparison{.provenance = provenance_differences(pairs)};
  for (const Counterparts& pair : pairs) comparison.configurations.push_back(describe_pair(pair));
  return comparison;
}

Gate judge_comparison(const std::vector<ComparedConfiguration>& configurations, double fail_below,
                      bool after_is_running) {
  Strings failures, warnings;
  const auto tell = [&](Strings& list, const std::string& what,
                        const std::function<bool(const ComparedConfiguration&)>& applies) {
    if (const auto count = std::ranges::count_if(configurations, applies); count > 0)
      list.push_back(fmt::format("{} {}", counted(count, "configuration"), what));
  };
  const auto is = [](Change verdict) {
    return [=](const ComparedConfiguration& row) { return row.verdict == verdict; };
  };
  const auto fell = [&](const ComparedConfiguration& row) { return row.change && row.change < -fail_below; };
  const std::string limit = fmt::format("{:g}%", 100 * fail_below);

  tell(failures, fmt::format("fell by more than {}, beyond noise", limit),
       [&](const ComparedConfiguration& row) { return row.verdict == Change::kSlower && fell(row); });
  tell(failures, fmt::format("fell by more than {}, with no interval to put it down to noise", limit),
       [&](const ComparedConfiguration& row) { return row.verdict == Change::kUnsure && fell(row); });
  tell(failures, "worked before and failed now", is(Change::kBroken));
  tell(failures, "worked before and did not run now", is(Change::kNotRun));
  if (after_is_running) failures.emplace_back("the second sweep has not finished");
  if (std::ranges::none_of(configurations,
                           [](const ComparedConfiguration& row) { return row.change.has_value(); }))
    failures.emplace_back("nothing could be compared: no configuration has a result in both sweeps");

  tell(warnings, fmt::format("fell by more than {}, but within noise; add repeats, or see --noise", limit),
       [&](const ComparedConfiguration& row) { return row.verdict == Change::kWithinNoise && fell(row); });
  tell(warnings, fmt::format("may have fallen by more than {}: the interval reaches that far", limit),
       [&](const ComparedConfiguration& row) {
         return row.change_ci95 && !fell(row) && row.change_ci95->low < -fail_below;
       });
  tell(warnings, "could not be judged",
       [&](const ComparedConfiguration& row) { return row.verdict == Change::kUnsure && !fell(row); });
  tell(warnings, "of the first sweep had no counterpart in the second", is(Change::kRemoved));
  tell(warnings, "had the very same measurement in both",
       [](const ComparedConfiguration& row) { return row.same_measurement; });
  return {fail_below, failures.empty(), failures, warnings};
}

}  // namespace trawl::analysis
