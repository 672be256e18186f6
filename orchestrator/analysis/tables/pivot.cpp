#include "orchestrator/analysis/tables/pivot.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text/units.h"
#include "orchestrator/analysis/results/configurations.h"

namespace trawl::analysis {
namespace {

constexpr std::size_t kMostValuesAcross = 200;

std::string heading_across(const Field& key, const Json& value) {
  if (value.is_null()) return "no " + key.name;
  return fmt::format("{}={}", key.name,
                     key.kind == Field::Kind::kBytes ? format_bytes(value) : plain_text(value));
}

Field column_of_cell(Field field, std::size_t cell, const std::string& heading) {
  const auto place = Json::json_pointer("/cells") / cell;
  if (field.name == kRateMetric) field.excuse = place / "state";
  field.place = place / field.place;
  if (!heading.empty()) field.name += fmt::format(" ({})", heading);
  return field;
}

}  // namespace

SpeedupBase::SpeedupBase(const TrialSource& trials, const Conditions& conditions)
    : spans_clusters_(std::ranges::any_of(conditions, [](const Condition& condition) {
        return condition.field().name == "cluster" || condition.field().name == "trial_id";
      })) {
  configurations_of(filtered(trials, conditions))([&](const plan::Configuration& one) {
    if (!one.has_full_result()) return;
    double& rate = rates_[group_of(one)];
    rate = std::max(rate, one.rate->value);
  });
}

std::pair<Mode, std::string> SpeedupBase::group_of(const store::Trial& trial) const {
  return {trial.mode, spans_clusters_ ? "" : trial.cluster};
}

std::optional<double> SpeedupBase::speedup_of(const store::Trial& trial) const {
  const auto found = rates_.find(group_of(trial));
  return found != rates_.end() && trial.has_full_result() ? std::optional(trial.rate->value / found->second)
                                                          : std::nullopt;
}

Pivot make_pivot(const Source<plan::Configuration>& configurations,
                 const std::function<Json(const store::Trial&)>& row_of, std::vector<Field> keys,
                 const std::vector<Field>& shown) {
  const bool names_mode = std::ranges::count(keys, "mode", &Field::name) > 0;
  std::optional<Field> across;
  if (keys.size() > 1) {
    across = keys.back();
    keys.pop_back();
  }
  // By the mode and the values down, then by the value across.
  std::map<std::pair<Mode, Json>, std::map<Json, plan::Configuration>> table;
  std::map<Json, std::size_t> positions;
  configurations([&](const plan::Configuration& one) {
    const Json row = row_of(one);
    const Json value = across ? across->of(row) : Json();
    positions.emplace(value, 0);
    if (positions.size() > kMostValuesAcross) {
      throw BadInput(fmt::format(
          "trawl: the last name of --pivot goes across, and has more than {} values; put it first",
          kMostValuesAcross));
    }
    plan::Configuration& cell = table[{names_mode ? Mode::kTrain : one.mode, values_of(keys, row)}][value];
    if (cell.id.empty() || is_faster(one, cell)) cell = one;
  });
  const auto cell_row = [&](plan::Configuration cell) {
    // The rough rate of a pruned trial must not stand beside full ones, nor the rate of one that cannot be
    // used.
    if (!cell.can_win()) cell.rate.reset();
    Json row = row_of(cell);
    if (cell.state == TrialState::kDone && cell.is_ruled_out) write_field(row, "state", "ruled out");
    return row;
  };

  Pivot pivot{.columns = keys};
  if (!names_mode) pivot.columns.insert(pivot.columns.begin(), Field{"mode", Json::json_pointer("/mode")});
  std::size_t next = 0;
  for (auto& [value, position] : positions) {
    position = next++;
    for (const Field& field : shown) {
      if (across || std::ranges::count(pivot.columns, field.name, &Field::name) == 0)
        pivot.columns.push_back(
            column_of_cell(field, position, across ? heading_across(*across, value) : ""));
    }
  }
  for (auto& [down, cells] : table) {
    Json row = cell_row(std::ranges::min_element(cells, [](const auto& left, const auto& right) {
                          const plan::Configuration &one = left.second, &other = right.second;
                          return one.mode == other.mode ? is_faster(one, other) : one.mode < other.mode;
                        })->second);
    for (auto& [value, cell] : cells) row["cells"][positions[value]] = cell_row(cell);
    pivot.rows.push_back(std::move(row));
  }
  return pivot;
}

}  // namespace trawl::analysis
