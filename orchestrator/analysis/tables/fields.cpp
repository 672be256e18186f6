#include "orchestrator/analysis/tables/fields.h"

#include <fmt/format.h>

#include <array>
#include <memory>
#include <set>

#include "common/error.h"

namespace trawl::analysis {
namespace {

using FieldKind = Field::Kind;
using FieldPlace = Json::json_pointer;

Field field_at(const std::string& name, FieldKind kind = FieldKind::kPlain, const std::string& place = "") {
  return {name, place.empty() ? FieldPlace() / name : FieldPlace(place), kind};
}

std::array<Field, 2> interval_ends() {
  return {field_at("ci95_low", FieldKind::kFigure, "/ci95/0"),
          field_at("ci95_high", FieldKind::kFigure, "/ci95/1")};
}

// By name within one section of the trials' rows.
using SectionPlaces = std::map<std::string, FieldPlace>;

void note_places(const Json& facts, const std::string& prefix, const FieldPlace& place,
                 SectionPlaces& places) {
  for (const auto& [name, value] : facts.items()) {
    if (value.is_object() && prefix.empty() && place.back() == "provenance") {
      note_places(value, name + ".", place / name, places);
    } else if (!places.contains(prefix + name)) {
      places.emplace(prefix + name, place / name);
    }
  }
}

}  // namespace

const Json& Field::of(const Json& row) const {
  static const Json missing;
  return row.contains(place) ? row.at(place) : missing;
}

Json values_of(const std::vector<Field>& fields, const Json& row) {
  Json values = Json::array();
  for (const Field& field : fields) values.push_back(field.of(row));
  return values;
}

void Fields::show(const Field& field, Shown shown) {
  know(field);
  if (shown == Shown::kAlways) for_people_.push_back(field);
  if (shown != Shown::kOnRequest) for_programs_.push_back(field);
}

Fields Fields::of_trials(const TrialSource& trials) {
  std::map<std::string, SectionPlaces> sections;
  // Such as `nodes`, which says nothing while it is 1.
  std::set<std::string> telling_resources;
  rows_of(trials)([&](const Json& trial) {
    for (const char* section : {"params", "env", "resources", "measurements", "provenance"})
      note_places(trial[section], "", FieldPlace() / section, sections[section]);
    for (const auto& [name, value] : trial["resources"].items()) {
      if (value > 1 && !is_one_of(name, Strings{"cpus", "mem", "time"})) telling_resources.insert(name);
    }
  });

  const std::vector<Field> first = {field_at("trial_id"), field_at("stage"), field_at("mode"),
                                    field_at("cluster"), field_at("gpu")};
  std::vector<Field> middle = {field_at("cpus", FieldKind::kPlain, "/resources/cpus"),
                               field_at("mem", FieldKind::kBytes, "/resources/mem")};
  for (const auto& name : telling_resources) middle.push_back({name, sections["resources"][name]});
  const auto [low, high] = interval_ends();
  middle.insert(middle.end(), {field_at("state"), field_at("samples_per_s", FieldKind::kFigure), low, high,
                               field_at("wait_s", FieldKind::kFigure)});
  const std::vector<Field> last = {field_at("job_id"), field_at("repeat"), field_at("cache"),
                                   field_at("flags", FieldKind::kWords), field_at("cause")};

  Fields fields;
  // These keep their names whatever a parameter is called.
  for (const auto* list : {&first, &std::as_const(middle), &last}) {
    for (const Field& field : *list) fields.know(field);
  }
  fields.know(field_at(kSpeedup, FieldKind::kRatio));
  for (const char* name : {"sweep", "sweep_id", "baseline", "job", "attempt", "ended", "reused_from",
                           "imported_from", "builtin_model"})
    fields.know(field_at(name));

  const auto add_section = [&](const std::string& section, Shown shown) {
    for (const auto& [name, place] : sections[section]) {
      const FieldKind kind = section == "measurements"                 ? FieldKind::kFigure
                             : section == "resources" && name == "mem" ? FieldKind::kBytes
                                                                       : FieldKind::kPlain;
      const Field full{fmt::format("{}.{}", section, name), place, kind};
      const Field bare{name, place, kind};
      fields.show(section == "params" && !fields.known_.contains(name) ? bare : full, shown);
      fields.know(full);
      fields.know(bare);
    }
  };
  for (const Field& field : first) fields.show(field, Shown::kAlways);
  add_section("params", Shown::kAlways);
  add_section("env", Shown::kAlways);
  for (const Field& field : middle) fields.show(field, Shown::kAlways);
  for (const Field& field : last) fields.show(field, Shown::kToPrograms);
  add_section("resources", Shown::kOnRequest);
  add_section("measurements", Shown::kToPrograms);
  add_section("provenance", Shown::kOnRequest);
  return fields;
}

Fields Fields::of_flat_rows(const RowSource& rows, const Strings& leading) {
  std::map<std::string, bool> has_fractions;
  rows([&](const Json& row) {
    for (const auto& [name, value] : row.items()) has_fractions[name] |= value.is_number_float();
  });
  Strings names = leading;
  if (!has_fractions.empty())
    std::erase_if(names, [&](const std::string& name) { return !has_fractions.contains(name); });
  for (const auto& entry : has_fractions) {
    if (!is_one_of(entry.first, leading)) names.push_back(entry.first);
  }
  Fields fields;
  for (const auto& name : names) {
    if (name == "ci95") {
      for (const Field& end : interval_ends()) fields.show(end, Shown::kAlways);
    } else {
      fields.show(field_at(name, name == kSpeedup      ? FieldKind::kRatio
                                 : has_fractions[name] ? FieldKind::kFigure
                                                       : FieldKind::kPlain),
                  Shown::kAlways);
    }
  }
  return fields;
}

Field Fields::find(const std::string& name, std::string_view option) const {
  if (const auto found = known_.find(name); found != known_.end()) return found->second;
  Strings names;
  for (const auto& entry : known_) names.push_back(entry.first);
  if (!closest_to(name, names)) {
    // All of them would fill the screen.
    names.clear();
    std::ranges::transform(for_programs_, std::back_inserter(names), &Field::name);
  }
  throw BadInput(fmt::format("trawl: unknown name '{}' in {}; {}", name, option, suggest(name, names)));
}

std::vector<Field> Fields::find_all(const Strings& lists, std::string_view option) const {
  std::vector<Field> fields;
  for (const auto& name : names_in(lists)) {
    if (std::ranges::count(fields, name, &Field::name) == 0) fields.push_back(find(name, option));
  }
  if (fields.empty() && !lists.empty()) throw BadInput(fmt::format("trawl: {} needs a name", option));
  return fields;
}

Strings names_in(const Strings& lists) {
  Strings names = split(join(lists, ","), ',');
  for (auto& name : names) name = trim(name);
  std::erase(names, "");
  return names;
}

}  // namespace trawl::analysis
