#include "orchestrator/analysis/compare/comparison.h"

#include <fmt/format.h>

#include <set>

#include "common/records/runner_records.h"
#include "orchestrator/analysis/compare/rate_change.h"
#include "orchestrator/analysis/results/configurations.h"

namespace trawl::analysis {
namespace {

constexpr double kNoiseOnOneNode = 0.03;
// Like GPUs in one cluster differ by about this much (arXiv 2208.11035).
constexpr double kNoiseBetweenNodes = 0.08;

// Either may be null.
struct Counterparts {
  const Json* before = nullptr;
  const Json* after = nullptr;
  // These two are known if both have results.
  double noise = 0;
  RateChange change;

  bool have_results() const {
    return before != nullptr && after != nullptr && has_full_result(*before) && has_full_result(*after);
  }
};

std::vector<Json> collect_configurations(const RowSource& trials) {
  std::vector<Json> rows;
  configurations_of(trials)([&](const Json& row) { rows.push_back(row); });
  return rows;
}

bool is_on_one_cluster(const std::vector<Json>& rows) {
  return std::ranges::all_of(rows, [&](const Json& row) { return row["cluster"] == rows[0]["cluster"]; });
}

// In the order of `after`, then those that only `before` has.
std::vector<Counterparts> pair_up(const std::vector<Json>& before, const std::vector<Json>& after) {
  const bool ignores_cluster = is_on_one_cluster(before) && is_on_one_cluster(after);
  // The second pairs a stage's trials when it began from another winner, or the program's defaults changed.
  const std::vector<std::function<Json(const Json&)>> likenesses = {
      [](const Json& row) {
        return Json::array({row["stage"], settings_of_row(row)});
      },
      [](const Json& row) {
        return Json::array({row["stage"], row["swept"]});
      },
      settings_of_row};
  std::vector<Counterparts> pairs;
  pairs.reserve(after.size());
  for (const Json& row : after) pairs.push_back({nullptr, &row});
  std::set<const Json*> taken;
  for (const auto& likeness : likenesses) {
    const auto key = [&](const Json& row) {
      return Json::array({ignores_cluster ? Json() : row["cluster"], row["gpu"], row["mode"], likeness(row)});
    };
    std::multimap<Json, const Json*> unpaired;
    for (const Json& row : before) {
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
  for (const Json& row : before) {
    if (!taken.contains(&row)) pairs.push_back({&row, nullptr});
  }
  return pairs;
}

bool has_worked(const Json& row) {
  return row["state"] == trial_state::kDone || row["state"] == trial_state::kPruned;
}

// Null if it is for the rates to say.
const char* verdict_by_states(const Counterparts& pair) {
  if (pair.before == nullptr) return change_verdict::kAdded;
  if (pair.after == nullptr) return change_verdict::kRemoved;
  const Json &before = *pair.before, &after = *pair.after;
  if (!has_worked(before))
    return !has_worked(after)   ? change_verdict::kNoResult
           : has_failed(before) ? change_verdict::kMended
                                : change_verdict::kAdded;
  if (has_failed(after) || (after["failed_repeats"] > 0 && before["failed_repeats"] == 0))
    return change_verdict::kBroken;
  if (!has_worked(after)) return change_verdict::kNotRun;
  return pair.have_results() ? nullptr : change_verdict::kUnsure;
}

Json side_of_pair(const Json* row) {
  if (row == nullptr) return nullptr;
  Json side = {{"repeats", (*row)["runs"].size()}};
  for (const char* name : {"trial_id", "state", "cause", "samples_per_s", "ci95", "flags", "failed_repeats"})
    side[name] = (*row)[name];
  return side;
}

// A trial that failed never said which values it used, so there only those that both have count.
Json changed_settings(const Json& before, const Json& after) {
  Json first = settings_of_row(before), second = settings_of_row(after);
  Json all = first;
  all.update(second);
  Json changes = Json::object();
  for (const auto& [name, value] : all.items()) {
    const bool is_known =
        (has_worked(before) && has_worked(after)) || (first.contains(name) && second.contains(name));
    if (is_known && first[name] != second[name])
      changes[name] = {{"before", first[name]}, {"after", second[name]}};
  }
  return changes;
}

void measure_changes(std::vector<Counterparts>& pairs, std::optional<double> noise) {
  const Field host{"host", Json::json_pointer("/provenance/host")};
  std::vector<RatePair> rates;
  for (Counterparts& pair : pairs) {
    if (!pair.have_results()) continue;
    pair.noise =
        noise.value_or(host.of(*pair.before) == host.of(*pair.after) ? kNoiseOnOneNode : kNoiseBetweenNodes);
    rates.push_back({*pair.before, *pair.after, pair.noise});
  }
  const std::vector<RateChange> changes = rate_changes(rates);
  auto next = changes.begin();
  for (Counterparts& pair : pairs) {
    if (pair.have_results()) pair.change = *next++;
  }
}

Json describe_pair(const Counterparts& pair) {
  const char* verdict = verdict_by_states(pair);
  Json row = {{"before", side_of_pair(pair.before)},
              {"after", side_of_pair(pair.after)},
              {"change", nullptr},
              {"change_ci95", nullptr},
              {"noise", nullptr},
              {"same_measurement", false},
              {"changed_settings", Json::object()}};
  for (const char* name : {"cluster", "gpu", "stage", "mode", "swept"})
    row[name] = (pair.after != nullptr ? *pair.after : *pair.before)[name];
  if (pair.before != nullptr && pair.after != nullptr)
    row["changed_settings"] = changed_settings(*pair.before, *pair.after);
  if (pair.have_results()) {
    const Json &before = *pair.before, &after = *pair.after;
    const RateChange& change = pair.change;
    row["noise"] = pair.noise;
    row["change"] = change.change;
    write_field(row, "change_ci95", change.interval);
    const auto origin = [](const Json& one) {
      return one[one["reused_from"].is_null() ? "trial_id" : "reused_from"];
    };
    row["same_measurement"] = origin(before) == origin(after) && change.change == 0;
    if (verdict == nullptr) {
      verdict = !change.interval              ? change_verdict::kUnsure
                : change.interval->second < 0 ? change_verdict::kSlower
                : change.interval->first > 0  ? change_verdict::kFaster
                                              : change_verdict::kWithinNoise;
    }
  }
  row["verdict"] = verdict;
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
Json provenance_differences(std::vector<Counterparts> pairs) {
  if (std::ranges::any_of(pairs, &Counterparts::have_results))
    std::erase_if(pairs, [](const Counterparts& pair) { return !pair.have_results(); });
  FactValues before, after;
  for (const Counterparts& pair : pairs) {
    for (const auto& [row, values] : {std::pair(pair.before, &before), std::pair(pair.after, &after)}) {
      if (row == nullptr) continue;
      note_facts((*row)["provenance"], "", *values);
      note_facts({{"cluster", (*row)["cluster"]}, {"builtin_model", (*row)["builtin_model"]}}, "", *values);
    }
  }
  for (const auto& entry : after) before.try_emplace(entry.first);
  Json differences = Json::array();
  for (const auto& [name, values] : before) {
    if (values != after[name])
      differences.push_back({{"name", name}, {"before", values}, {"after", after[name]}});
  }
  return differences;
}

}  // namespace

Json compare_trials(const RowSource& before, const RowSource& after, std::optional<double> noise) {
  const std::vector<Json> earlier = collect_configurations(before), later = collect_configurations(after);
  std::vector<Counterparts> pairs = pair_up(earlier, later);
  measure_changes(pairs, noise);
  Json configurations = Json::array();
  for (const Counterparts& pair : pairs) configurations.push_back(describe_pair(pair));
  return {{"configurations", configurations}, {"provenance", provenance_differences(pairs)}};
}

Json judge_comparison(const Json& configurations, double fail_below, bool after_is_running) {
  Strings failures, warnings;
  const auto tell = [&](Strings& list, const std::string& what,
                        const std::function<bool(const Json&)>& applies) {
    if (const auto count = std::ranges::count_if(configurations, applies); count > 0)
      list.push_back(fmt::format("{} {}", counted(count, "configuration"), what));
  };
  const auto is = [](const char* verdict) {
    return [=](const Json& row) { return row["verdict"] == verdict; };
  };
  const auto fell = [&](const Json& row) { return row["change"].is_number() && row["change"] < -fail_below; };
  const std::string limit = fmt::format("{:g}%", 100 * fail_below);

  tell(failures, fmt::format("fell by more than {}, beyond noise", limit),
       [&](const Json& row) { return row["verdict"] == change_verdict::kSlower && fell(row); });
  tell(failures, fmt::format("fell by more than {}, with no interval to put it down to noise", limit),
       [&](const Json& row) { return row["verdict"] == change_verdict::kUnsure && fell(row); });
  tell(failures, "worked before and failed now", is(change_verdict::kBroken));
  tell(failures, "worked before and did not run now", is(change_verdict::kNotRun));
  if (after_is_running) failures.emplace_back("the second sweep has not finished");
  if (std::ranges::none_of(configurations, [](const Json& row) { return row["change"].is_number(); }))
    failures.emplace_back("nothing could be compared: no configuration has a result in both sweeps");

  tell(warnings, fmt::format("fell by more than {}, but within noise; add repeats, or see --noise", limit),
       [&](const Json& row) { return row["verdict"] == change_verdict::kWithinNoise && fell(row); });
  tell(warnings, fmt::format("may have fallen by more than {}: the interval reaches that far", limit),
       [&](const Json& row) {
         return !row["change_ci95"].is_null() && !fell(row) && row["change_ci95"][0] < -fail_below;
       });
  tell(warnings, "could not be judged",
       [&](const Json& row) { return row["verdict"] == change_verdict::kUnsure && !fell(row); });
  tell(warnings, "of the first sweep had no counterpart in the second", is(change_verdict::kRemoved));
  tell(warnings, "had the very same measurement in both",
       [](const Json& row) { return row["same_measurement"] == true; });
  return {{"fail_below", fail_below},
          {"passed", failures.empty()},
          {"failures", failures},
          {"warnings", warnings}};
}

}  // namespace trawl::analysis
