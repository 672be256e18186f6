#include "orchestrator/analysis/tables/history.h"

#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/table_output.h"
#include "orchestrator/output/history_page.h"

namespace trawl::cli {
namespace {

std::vector<analysis::HistoryRow> history_of_store(const Arguments& arguments) {
  const AllSweeps all = open_all_sweeps(arguments);
  std::vector<analysis::Source<plan::Configuration>> sweeps;
  sweeps.reserve(all.specs.size());
  for (const spec::Sweep& sweep : all.specs)
    sweeps.push_back(analysis::configurations_of(analysis::trials_of(all.database, sweep), sweep));
  return analysis::benchmark_history(sweeps);
}

int run_history(const Arguments& arguments) {
  const std::string format = table_format(arguments, "md");
  const analysis::RowSource rows = analysis::rows_of(history_of_store(arguments));
  if (format != "md" || arguments.has("columns")) {
    write_flat_table(arguments, rows, analysis::kHistoryColumns, format);
    return kSuccess;
  }
  const analysis::RowSource chosen =
      chosen_rows(arguments, rows, analysis::Fields::of_flat_rows(rows, analysis::kHistoryColumns));
  write_output(arguments, [&](std::ostream& out) { output::write_history_page(chosen, out); });
  return kSuccess;
}

}  // namespace

CommandSpec history_command() {
  return {
      "history",
      "",
      "write a benchmark page from every sweep in the store",
      "Writes examples/s and s/batch for each model, machine and commit in the store, hardware that is gone\n"
      "included. The same results always give the same page, so it can be kept under version control.",
      {{"format", "FORMAT", "md, csv, json or latex; by default from the file's name, else md"},
       kTableFileOption,
       kColumnsOption,
       kWhereOption,
       kSortOption,
       kJsonFormatOption},
      run_history};
}

}  // namespace trawl::cli
