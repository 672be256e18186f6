// Filtering and sorting a table's rows.
#pragma once

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::analysis {

// "gpu=a100,h100", "batch_size>=128", "gpu_memory<40G", "cause~CUDA".
class Condition {
 public:
  // Throws BadInput.
  Condition(const std::string& text, const Fields& fields, std::string_view option);

  const Field& field() const { return field_; }
  bool holds(const Json& row) const;
  // If no row meets it: a message that says so, with the value that was probably meant.
  std::optional<std::string> explain_if_unmet(const RowSource& rows) const;

 private:
  bool equals(const Json& value) const;

  std::string text_;
  Field field_;
  std::string relation_;
  std::string wanted_;
  // The whole of what is wanted, and each part of it between commas.
  std::vector<std::pair<std::string, std::optional<double>>> choices_;
};

using Conditions = std::vector<Condition>;

Conditions read_conditions(const Strings& texts, const Fields& fields, std::string_view option);
bool meets(const Json& row, const Conditions& conditions);
RowSource filtered(RowSource rows, Conditions conditions);

TrialSource filtered(TrialSource trials, Conditions conditions);

struct SortKey {
  Field field;
  bool descending = false;
};

// "gpu,-samples_per_s"
std::vector<SortKey> read_sort_keys(const Strings& lists, const Fields& fields);
// Unknown values come last. Modes are kept apart before any measured figure is compared. Only the keys are
// held in memory.
RowSource sorted(RowSource rows, std::vector<SortKey> keys);

}  // namespace trawl::analysis
