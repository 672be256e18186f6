#include "orchestrator/cli/stored_sweep.h"

#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/analysis/results/status.h"
#include "orchestrator/control/lease.h"
#include "orchestrator/output/table.h"
#include "orchestrator/store/catch_up.h"
#include "orchestrator/store/redaction.h"

namespace trawl::cli {
namespace {

// Every command reads a store through this, so none of them can print a secret.
Redactor hide_secrets_of(std::vector<spec::Sweep>& sweeps, store::Database& database) {
  Redactor redactor;
  redactor.learn_environment();
  for (const spec::Sweep& sweep : sweeps) store::learn_secrets(sweep, database, redactor);
  for (spec::Sweep& sweep : sweeps) sweep = store::redacted(std::move(sweep), redactor);
  database.hide_secrets(redactor);
  return redactor;
}

StoredSweep for_people(const store::SweepFolder& folder, store::Database database) {
  std::vector<spec::Sweep> sweeps;
  sweeps.push_back(folder.read_spec());
  Redactor redactor = hide_secrets_of(sweeps, database);
  return {folder, std::move(sweeps[0]), std::move(database), std::move(redactor)};
}

}  // namespace

analysis::SweepStatus StoredSweep::status() const {
  return analysis::sweep_status(database, folder, spec,
                                spec.imported_from ? std::nullopt : control::Lease::holder(folder.leases()));
}

store::Trial StoredSweep::trial(const std::string& short_id) const {
  auto found = store::find_trial(database, spec.id + "-" + short_id);
  if (!found)
    throw BadInput(
        fmt::format("trawl: sweep {} has no trial '{}'; 'trawl export' lists them", spec.id, short_id));
  return *found;
}

store::Store chosen_store(const Arguments& arguments) {
  return store::Store::locate(arguments.value("store"));
}

StoredSweep open_sweep(const Arguments& arguments, const std::optional<std::string>& name) {
  const store::Store store = chosen_store(arguments);
  store::Database database = store.open_database();
  const store::SweepFolder folder = store.sweep(store::find_sweep(database, name));
  // A finished sweep is looked at only on request, and a result may have come late.
  if (store::is_behind(database, folder)) database = store.open_database({folder.id()});
  return for_people(folder, std::move(database));
}

StoredSweep open_own_sweep(const Arguments& arguments, const std::optional<std::string>& name) {
  StoredSweep sweep = open_sweep(arguments, name);
  store::Store(sweep.folder.store()).own_sweep(sweep.spec.id);
  return sweep;
}

StoredSweep watch_sweep(const store::SweepFolder& folder) {
  return for_people(folder, store::private_database(folder));
}

AllSweeps open_all_sweeps(const Arguments& arguments) {
  const store::Store store = chosen_store(arguments);
  // Finished sweeps too, since a result may have come late.
  const Strings ids = store::list_sweeps(store.open_database());
  AllSweeps all{store.open_database(ids)};
  for (const auto& id : ids) {
    // The results of a sweep outlive its folder, until the database is rebuilt.
    const store::SweepFolder folder = store.sweep(id);
    all.specs.push_back(fs::exists(folder.spec_file()) ? folder.read_spec() : spec::Sweep{.id = id});
  }
  hide_secrets_of(all.specs, all.database);
  return all;
}

bool report_failed_clusters(const analysis::SweepStatus& status) {
  bool all_well = true;
  for (const auto& cluster : status.clusters) {
    if (!cluster.message) continue;
    fmt::print(stderr, "trawl: the sweep did not succeed on {}: {}\n", cluster.name,
               output::one_line(*cluster.message));
    all_well = false;
  }
  return all_well;
}

}  // namespace trawl::cli
