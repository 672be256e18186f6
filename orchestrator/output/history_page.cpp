#include "orchestrator/output/history_page.h"

#include <fmt/format.h>

#include "orchestrator/analysis/tables/selection.h"
#include "orchestrator/output/formats.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

constexpr std::size_t kCommitDigits = 10;

constexpr const char* kHistoryPreface = R"(# Benchmarks

Written by `trawl history`. Each row is the fastest configuration that a sweep found on that machine, at that commit.
A + after a commit means uncommitted changes. Dates are in UTC.
)";

Json page_cells(const Json& row) {
  Strings notes = {text_cell(row["flags"]),
                   row["imported_from"].is_null() ? "" : "imported from " + text_cell(row["imported_from"])};
  std::erase(notes, "");
  const std::string machine =
      fmt::format("{}, {}{}", text_cell(row["cluster"]),
                  row["devices"] > 1 ? text_cell(row["devices"]) + " x " : "", text_cell(row["gpu"]));
  return Json::array({machine, row["hardware"],
                      text_cell(row["commit"]).substr(0, kCommitDigits) + (row["dirty"] == true ? "+" : ""),
                      row["date"], row["samples_per_s"], margin_cell(row["samples_per_s"], row["ci95_high"]),
                      row["s_per_batch"], row["configuration"], row["torch"], row["sweep"],
                      join(notes, "; ")});
}

}  // namespace

void write_history_page(const analysis::RowSource& rows, std::ostream& out) {
  // Always the same columns, and no padding, so that a new result changes no other line.
  const std::vector<analysis::Field> columns =
      columns_by_position({"Machine", "Hardware", "Commit", "Date", ">Examples/s", ">95%", ">s/batch",
                           "Configuration", "PyTorch", "Sweep", "Notes"});
  std::map<std::pair<std::string, std::pair<std::ptrdiff_t, std::string>>, Json> sections;
  rows([&](const Json& row) {
    sections[{text_cell(row["model"]), analysis::place_of_mode(row["mode"])}].push_back(page_cells(row));
  });
  out << kHistoryPreface;
  if (sections.empty()) out << "\nNo trial has a result yet.\n";
  for (const auto& [subject, cells] : sections) {
    out << "\n## " << markdown_text(fmt::format("{} ({})", subject.first, one_line(subject.second.second)))
        << "\n\n";
    write_table(analysis::rows_of(cells), columns, "md", out);
  }
}

}  // namespace trawl::output
