// What the commands that use a store, or take a SWEEP, share.
#pragma once

#include "common/text/secrets.h"
#include "orchestrator/analysis/results/status.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/store/store.h"

namespace trawl::cli {

// As people may see it: `spec` and the rows of `database` have their secrets hidden. What runs a sweep reads
// `folder` instead.
struct StoredSweep {
  store::SweepFolder folder;
  spec::Sweep spec;
  store::Database database;
  // For what is read from its files.
  Redactor redactor;

  analysis::SweepStatus status() const;
  // By the end of its id, such as a12. Throws BadInput.
  store::Trial trial(const std::string& short_id) const;
};

// The one that --store names, or else the usual one.
store::Store chosen_store(const Arguments& arguments);
// With trawl.db, brought up to date.
StoredSweep open_sweep(const Arguments& arguments, const std::optional<std::string>& name);
// The same, to be run or steered. Throws BadInput if it was imported.
StoredSweep open_own_sweep(const Arguments& arguments, const std::optional<std::string>& name);
// With a private database, for following it over time.
StoredSweep watch_sweep(const store::SweepFolder& folder);

// Every sweep in the store, to be read from the one database, whose rows have their secrets hidden.
struct AllSweeps {
  store::Database database;
  std::vector<spec::Sweep> specs;
};
AllSweeps open_all_sweeps(const Arguments& arguments);

// Says why each cluster that did not succeed stopped. True if there was none.
bool report_failed_clusters(const analysis::SweepStatus& status);

}  // namespace trawl::cli
