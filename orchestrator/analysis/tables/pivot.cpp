#include "orchestrator/analysis/tables/pivot.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text/units.h"
#include "common/trial/objective.h"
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

SpeedupBase::SpeedupBase(const RowSource& trials, const Conditions& conditions)
    : spans_clusters_(std::ranges::any_of(conditions, [](const Condition& condition) {
        return condition.field().name == "cluster" || condition.field().name == "trial_id";
      })) {
  configurations_of(filtered(trials, conditions))([&](const Json& row) {
    if (!has_full_result(row)) return;
    double& rate = rates_[group_of(row)];
    rate = std::max(rate, row["samples_per_s"].get<double>());
  });
}

std::string SpeedupBase::group_of(const Json& row) const {
  return dump(Json::array({row["mode"], spans_clusters_ ? Json() : row["cluster"]}));
}

RowSource SpeedupBase::applied_to(RowSource rows) const {
  return [base = *this, rows = std::move(rows)](const RowVisitor& visit) {
    rows([&](const Json& original) {
      Json row = original;
      const auto found = base.rates_.find(base.group_of(row));
      row[kSpeedup] = found != base.rates_.end() && has_full_result(row)
                          ? Json(row["samples_per_s"].get<double>() / found->second)
                          : Json();
      visit(row);
    });
  };
}

Pivot make_pivot(const RowSource& configurations, std::vector<Field> keys, const std::vector<Field>& shown) {
  const bool names_mode = std::ranges::count(keys, "mode", &Field::name) > 0;
  std::optional<Field> across;
  if (keys.size() > 1) {
    across = keys.back();
    keys.pop_back();
  }
  // By the place of the mode and the values down, then by the value across.
  std::map<Json, std::map<Json, Json>> table;
  std::map<Json, std::size_t> positions;
  configurations([&](const Json& row) {
    const Json value = across ? across->of(row) : Json();
    positions.emplace(value, 0);
    if (positions.size() > kMostValuesAcross) {
      throw BadInput(fmt::format(
          "trawl: the last name of --pivot goes across, and has more than {} values; put it first",
          kMostValuesAcross));
    }
    Json& cell =
        table[Json::array({names_mode ? Json() : Json(place_of_mode(row["mode"])), values_of(keys, row)})]
             [value];
    if (cell.is_null() || is_faster(row, cell)) cell = row;
    // The rough rate of a pruned trial must not stand beside full ones.
    if (!has_full_result(cell)) cell["samples_per_s"] = cell["ci95"] = nullptr;
  });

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
    Json row = std::ranges::min_element(cells, [](const auto& left, const auto& right) {
                 const Json &one = left.second, &other = right.second;
                 return one["mode"] == other["mode"]
                            ? is_faster(one, other)
                            : place_of_mode(one["mode"]) < place_of_mode(other["mode"]);
               })->second;
    for (auto& [value, cell] : cells) row["cells"][positions[value]] = std::move(cell);
    pivot.rows.push_back(std::move(row));
  }
  return pivot;
}

}  // namespace trawl::analysis
