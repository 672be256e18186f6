// Merging sweeps into a store. An imported sweep is a folder like any other, so the database is built from it
// in the same way; but it has no programs, leases or requests, and its clusters have all ended.
#pragma once

#include "orchestrator/importing/source.h"
#include "orchestrator/store/store.h"

namespace trawl::importing {

enum class ImportOutcome { kAdded, kUpdated, kUnchanged, kOwn };
constexpr auto names_of(ImportOutcome) { return std::array{"added", "updated", "unchanged", "own"}; }

// As `import --json` prints it (docs/guides/history.md).
struct ImportReport {
  std::string id;
  std::string name;
  ImportOutcome outcome = ImportOutcome::kOwn;
  std::size_t trials = 0;
  std::int64_t new_results = 0;

  bool changes_store() const {
    return outcome == ImportOutcome::kAdded || outcome == ImportOutcome::kUpdated;
  }

  TRAWL_JSON(ImportReport, id, name, outcome, trials, new_results)
};

// Changes nothing unless all of them can be merged. `origin` is what they are marked with.
std::vector<ImportReport> merge_sweeps(const store::Store& store, std::vector<FoundSweep> sweeps,
                                       const std::string& origin);

}  // namespace trawl::importing
