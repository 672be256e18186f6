#include "orchestrator/output/export.h"

#include <fmt/format.h>

#include <fstream>
#include <iostream>

#include "common/error.h"
#include "orchestrator/analysis/results.h"
#include "orchestrator/cli/stored_sweep.h"

namespace trawl::cli {
namespace {

std::string choose_format(const Arguments& arguments) {
  const std::map<std::string, std::string> by_extension = {
      {".json", "json"}, {".md", "md"}, {".tex", "latex"}};
  const auto implied =
      by_extension.find(lower_case(fs::path(arguments.value("output").value_or("")).extension().string()));
  std::string format = arguments.value("format").value_or(arguments.has("json")           ? "json"
                                                          : implied != by_extension.end() ? implied->second
                                                                                          : "csv");
  if (!is_one_of(format, output::kExportFormats)) {
    throw BadInput(
        fmt::format("trawl: unknown format '{}'; the choices are {}", format, join(output::kExportFormats)));
  }
  return format;
}

int run_export(const Arguments& arguments) {
  const std::string format = choose_format(arguments);
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  const output::ResultSource results = [&](const auto& visit) {
    store::each_result(sweep.database, sweep.spec.id,
                       [&](const store::Row& row) { visit(analysis::public_result(row)); });
  };
  const std::string path = arguments.value("output").value_or("-");
  if (path == "-") {
    output::export_results(results, format, std::cout);
    return kSuccess;
  }
  std::ofstream file(path);
  if (file) output::export_results(results, format, file);
  if (!file.flush()) throw_system_error("write", path);
  return kSuccess;
}

}  // namespace

CommandSpec export_command() {
  return {"export",
          "[SWEEP]",
          "write the comparison table, a row for each trial",
          "Writes every trial with its settings, state, rate, 95% interval and queue wait.",
          {{"format", "FORMAT", "csv, md, json or latex; by default from the file's name, else csv"},
           {"output,o", "FILE", "write there instead of to standard output"},
           {"json", nullptr, "the same as --format json"}},
          run_export};
}

}  // namespace trawl::cli
