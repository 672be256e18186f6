#include "orchestrator/output/comparison_text.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "orchestrator/analysis/compare/comparison.h"
#include "orchestrator/output/formats.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

constexpr std::size_t kMostFactValuesShown = 4;

using analysis::ComparedConfiguration;
using ComparedConfigurations = std::vector<ComparedConfiguration>;

std::string verdict_words(analysis::Change verdict) {
  return boost::replace_all_copy(std::string(name_of(verdict)), "_", " ");
}

std::string signed_percent(std::optional<double> share) {
  // Adding zero takes the sign from a change that rounds to nothing.
  return share ? fmt::format("{:+.1f}%", std::round(1000 * *share) / 10 + 0.0) : "";
}

std::string rate_or_state(const std::optional<analysis::ComparedSide>& side) {
  if (!side) return "";
  return side->state == TrialState::kDone && side->samples_per_s ? figure_cell(side->samples_per_s)
                                                                 : name_of(side->state);
}

std::string notes_on_change(const ComparedConfiguration& row) {
  Strings notes;
  for (const auto& [name, values] : row.changed_settings) {
    const auto shown = [&key = name](const Json& value) {
      return value.is_null() ? "no " + key : describe_setting(key, value);
    };
    notes.push_back(fmt::format("{} -> {}", shown(values.before), shown(values.after)));
  }
  if (row.before && !row.before->flags.empty()) notes.push_back("before: " + join(row.before->flags));
  if (row.after && !row.after->flags.empty()) notes.push_back("after: " + join(row.after->flags));
  if (row.after && row.verdict == analysis::Change::kBroken)
    notes.push_back(row.after->cause.value_or(counted(row.after->failed_repeats, "repeat") + " failed"));
  if (row.same_measurement) notes.emplace_back("the same measurement");
  return one_line(join(notes, "; "));
}

// Cells that are text already, with headings as Table takes them.
struct TextGrid {
  Strings headings;
  std::vector<Strings> rows;

  void write(const std::string& format, std::ostream& out) const {
    if (format == "text") {
      Table table(headings);
      for (const Strings& row : rows) table.add(row);
      out << table.render();
      return;
    }
    write_table(analysis::rows_of(rows), columns_by_position(headings), format, out);
  }
};

TextGrid grid_of_changes(const ComparedConfigurations& configurations) {
  TextGrid grid{{"cluster", "gpu", "stage", "mode", "configuration", ">before", ">after", ">change", ">95%",
                 "verdict", "notes"}};
  for (const ComparedConfiguration& row : configurations) {
    const auto& interval = row.change_ci95;
    grid.rows.push_back(
        {row.cluster, row.gpu, row.stage, name_of(row.mode), describe_settings(row.swept),
         rate_or_state(row.before), rate_or_state(row.after), signed_percent(row.change),
         interval ? signed_percent(interval->low) + " to " + signed_percent(interval->high) : "",
         verdict_words(row.verdict), notes_on_change(row)});
  }
  return grid;
}

TextGrid grid_of_provenance(const std::vector<analysis::ChangedFact>& differences) {
  const auto listed = [](const std::set<Json>& values) {
    Strings shown;
    for (const Json& value : values) {
      if (shown.size() < kMostFactValuesShown) shown.push_back(text_cell(value));
    }
    if (values.size() > shown.size())
      shown.push_back(fmt::format("and {} more", values.size() - shown.size()));
    return values.empty() ? "unknown" : join(shown);
  };
  TextGrid grid{{"provenance", "before", "after"}};
  for (const auto& fact : differences)
    grid.rows.push_back({fact.name, listed(fact.before), listed(fact.after)});
  return grid;
}

void write_changes_as_csv(const ComparedConfigurations& configurations, std::ostream& out) {
  std::vector<Json> rows;
  for (const ComparedConfiguration& row : configurations)
    rows.emplace_back(row).update(
        {{"configuration", describe_settings(row.swept)}, {"notes", notes_on_change(row)}});
  std::vector<analysis::Field> columns;
  for (const char* place :
       {"cluster", "gpu", "stage", "mode", "configuration", "before/trial_id", "after/trial_id",
        "before/samples_per_s", "after/samples_per_s", "change", "verdict", "notes"}) {
    columns.push_back({boost::replace_all_copy(std::string(place), "/", "."),
                       Json::json_pointer(std::string("/") + place)});
  }
  columns.insert(columns.end() - 2, {{"change_ci95_low", Json::json_pointer("/change_ci95/0")},
                                     {"change_ci95_high", Json::json_pointer("/change_ci95/1")}});
  write_table(analysis::rows_of(std::move(rows)), columns, "csv", out);
}

std::string summarise_changes(const ComparedConfigurations& configurations) {
  std::map<std::string, int> verdicts;
  std::map<double, int> allowances;
  for (const ComparedConfiguration& row : configurations) {
    ++verdicts[verdict_words(row.verdict)];
    if (row.noise) ++allowances[*row.noise];
  }
  Strings counts, shares;
  for (const auto& [verdict, count] : verdicts) counts.push_back(fmt::format("{} {}", count, verdict));
  for (const auto& entry : allowances) shares.push_back(fmt::format("{:g}%", 100 * entry.first));
  if (counts.empty()) return "Neither sweep has a trial.";
  if (shares.empty()) return join(counts) + ". No configuration has a result in both sweeps.";
  return fmt::format("{}. Rates are samples/s; the intervals allow {} for noise between sweeps.",
                     join(counts), join(shares, " or "));
}

std::string name_of_side(const analysis::ComparedSweep& side) {
  return one_line(fmt::format("{} ({}){}", side.sweep, side.sweep_id, side.file ? " in " + *side.file : ""));
}

}  // namespace

std::string describe_gate(const analysis::Gate& gate) {
  std::string text = gate.passed ? fmt::format("Passed: nothing fell by more than {:g}% beyond noise.\n",
                                               100 * gate.fail_below)
                                 : fmt::format("Failed: {}.\n", join(gate.failures, "; "));
  for (const auto& warning : gate.warnings) text += fmt::format("Warning: {}.\n", warning);
  return text;
}

void write_comparison(const analysis::Comparison& comparison, const std::string& format, std::ostream& out) {
  const auto& configurations = comparison.configurations;
  if (format == "json") {
    out << dump(Json(comparison), 2) << '\n';
    return;
  }
  if (format == "csv") return write_changes_as_csv(configurations, out);
  if (format == "latex") return grid_of_changes(configurations).write(format, out);
  const auto prose = [&](const std::string& text) { return format == "md" ? markdown_text(text) : text; };
  out << prose(fmt::format("From {} to {}:", name_of_side(comparison.before), name_of_side(comparison.after)))
      << "\n\n";
  grid_of_changes(configurations).write(format, out);
  out << '\n' << prose(summarise_changes(configurations)) << "\n\n";
  if (comparison.provenance.empty()) {
    out << "Nothing differs in provenance.\n";
  } else {
    grid_of_provenance(comparison.provenance).write(format, out);
  }
  if (!comparison.gate || format != "md") return;
  for (const auto& line : lines_of(describe_gate(*comparison.gate))) out << '\n' << prose(line) << '\n';
}

}  // namespace trawl::output
