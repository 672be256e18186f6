#include "orchestrator/output/history_page.h"

#include <fmt/format.h>

#include "orchestrator/analysis/tables/history.h"
#include "orchestrator/output/formats.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

constexpr std::size_t kCommitDigits = 10;

constexpr const char* kHistoryPreface = R"(# Benchmarks

Written by `trawl history`. Each row is the fastest configuration that a sweep found on that machine, at that commit.
A + after a commit means uncommitted changes. Dates are in UTC.
)";

Json page_cells(const analysis::HistoryRow& row) {
  Strings notes = {row.flags, row.imported_from ? "imported from " + *row.imported_from : ""};
  std::erase(notes, "");
  const std::string machine =
      fmt::format("{}, {}{}", row.cluster, row.devices > 1 ? fmt::format("{} x ", row.devices) : "", row.gpu);
  Estimate rate{row.samples_per_s};
  if (row.ci95_low && row.ci95_high) rate.interval = {*row.ci95_low, *row.ci95_high};
  return Json::array(
      {machine, row.hardware, text_cell(row.commit).substr(0, kCommitDigits) + (row.dirty == true ? "+" : ""),
       json_or_null(row.date), row.samples_per_s, margin_cell(rate), json_or_null(row.s_per_batch),
       row.configuration, row.torch, row.sweep, join(notes, "; ")});
}

}  // namespace

void write_history_page(const analysis::RowSource& rows, std::ostream& out) {
  // Always the same columns, and no padding, so that a new result changes no other line.
  const std::vector<analysis::Field> columns =
      columns_by_position({"Machine", "Hardware", "Commit", "Date", ">Examples/s", ">95%", ">s/batch",
                           "Configuration", "PyTorch", "Sweep", "Notes"});
  std::map<std::pair<std::string, Mode>, std::vector<Json>> sections;
  rows([&](const analysis::HistoryRow& row) {
    sections[{one_line(row.model), row.mode}].push_back(page_cells(row));
  });
  out << kHistoryPreface;
  if (sections.empty()) out << "\nNo trial has a result yet.\n";
  for (const auto& [subject, cells] : sections) {
    out << "\n## " << markdown_text(fmt::format("{} ({})", subject.first, subject.second)) << "\n\n";
    write_table(analysis::rows_of(cells), columns, "md", out);
  }
}

}  // namespace trawl::output
