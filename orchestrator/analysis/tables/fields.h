// The names by which users pick, filter, sort and group the values of a table's rows.
#pragma once

#include <functional>
#include <map>

#include "common/json.h"
#include "common/text/text.h"
#include "orchestrator/analysis/results/configurations.h"

namespace trawl::analysis {

using RowVisitor = std::function<void(const Json&)>;
using RowSource = Source<Json>;

// Each as its JSON.
template <typename Item>
RowSource rows_of(Source<Item> items) {
  return [items = std::move(items)](const RowVisitor& visit) {
    items([&](const Item& item) { visit(Json(item)); });
  };
}

template <typename Item>
RowSource rows_of(std::vector<Item> items) {
  return rows_of(source_of(std::move(items)));
}

inline constexpr const char* kSpeedup = "speedup";

struct Field {
  enum class Kind { kPlain, kBytes, kWords, kFigure, kRatio };

  std::string name;
  Json::json_pointer place;
  Kind kind = Kind::kPlain;
  // Where a row says why it has no value here.
  std::optional<Json::json_pointer> excuse;

  // Null if the row lacks it.
  const Json& of(const Json& row) const;
  bool is_measured() const { return kind == Kind::kFigure || kind == Kind::kRatio; }
};

Json values_of(const std::vector<Field>& fields, const Json& row);

class Fields {
 public:
  // Of the rows of trials. A parameter, resource, measurement or fact of provenance has its full name
  // (params.batch_size), and its short one too where that is free.
  static Fields of_trials(const TrialSource& trials);
  // Of rows with no objects inside, and no list but `ci95`. Those named in `leading` come first.
  static Fields of_flat_rows(const RowSource& rows, const Strings& leading);

  // Throws BadInput, which names the option and suggests a name.
  Field find(const std::string& name, std::string_view option) const;
  // Each text may list several, with commas between them.
  std::vector<Field> find_all(const Strings& lists, std::string_view option) const;

  // What a table shows unless it is told otherwise.
  const std::vector<Field>& for_people() const { return for_people_; }
  const std::vector<Field>& for_programs() const { return for_programs_; }

 private:
  enum class Shown { kAlways, kToPrograms, kOnRequest };

  void know(const Field& field) { known_.emplace(field.name, field); }
  void show(const Field& field, Shown shown);

  std::map<std::string, Field> known_;
  std::vector<Field> for_people_;
  std::vector<Field> for_programs_;
};

// "a, b" and "c" give a, b and c.
Strings names_in(const Strings& lists);

}  // namespace trawl::analysis
