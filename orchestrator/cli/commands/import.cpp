#include <fmt/format.h>

#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/importing/merge.h"
#include "orchestrator/output/table.h"

namespace trawl::cli {
namespace {

std::string describe_import(const std::vector<importing::ImportReport>& reports, const std::string& store) {
  output::Table table({"sweep", "id", ">trials", ">new results", "outcome"});
  for (const auto& report : reports) {
    table.add({report.name, report.id, std::to_string(report.trials), std::to_string(report.new_results),
               report.outcome == importing::ImportOutcome::kOwn ? "it is this store's own"
                                                                : name_of(report.outcome)});
  }
  return table.render() + (std::ranges::any_of(reports, &importing::ImportReport::changes_store)
                               ? fmt::format("Imported into {}. To see one, name it: trawl best {}\n", store,
                                             reports.back().id)
                               : fmt::format("Nothing is new to {}.\n", store));
}

int run_import(const Arguments& arguments) {
  const Strings& words = arguments.positional();
  const store::Store store = chosen_store(arguments);
  auto sweeps = importing::read_source(words[0], words.size() > 1 ? std::optional(words[1]) : std::nullopt);
  const auto reports = importing::merge_sweeps(
      store, std::move(sweeps),
      arguments.value("label").value_or(fs::absolute(words[0]).lexically_normal().string()));
  print_result(arguments.has("json"), reports,
               [&](const auto& all) { return describe_import(all, store.folder().string()); });
  return kSuccess;
}

}  // namespace

CommandSpec import_command() {
  return {"import",
          "SOURCE [SWEEP]",
          "merge another store, or a JSON export, into this one",
          "Adds the sweeps of SOURCE, which is a store's folder, a trawl.db, or a file from 'trawl export\n"
          "--format json'; with SWEEP, only those of that name or id. Importing again adds only what is\n"
          "new. An imported sweep can be read like any other, but must be named, and can never be run.\n"
          "SOURCE is not changed.",
          {{"label", "TEXT", "what to mark them with, such as a colleague's name; by default SOURCE's path"},
           kJsonOption},
          run_import};
}

}  // namespace trawl::cli
