#include "orchestrator/cli/stored_sweep.h"

#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/analysis/status.h"
#include "orchestrator/control/lease.h"
#include "orchestrator/output/table.h"
#include "orchestrator/store/catch_up.h"

namespace trawl::cli {

Json StoredSweep::status() const {
  return analysis::sweep_status(database, folder, spec,
                                spec.imported_from ? std::nullopt : control::Lease::holder(folder.leases()));
}

store::Row StoredSweep::trial(const std::string& short_id) const {
  store::Row row = store::find_result(database, spec.id + "-" + short_id);
  if (row.is_null())
    throw BadInput(
        fmt::format("trawl: sweep {} has no trial '{}'; 'trawl export' lists them", spec.id, short_id));
  return row;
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
  return {folder, folder.read_spec(), std::move(database)};
}

StoredSweep open_own_sweep(const Arguments& arguments, const std::optional<std::string>& name) {
  StoredSweep sweep = open_sweep(arguments, name);
  store::Store(sweep.folder.store()).own_sweep(sweep.spec.id);
  return sweep;
}

StoredSweep watch_sweep(const store::SweepFolder& folder) {
  return {folder, folder.read_spec(), store::private_database(folder)};
}

bool report_failed_clusters(const Json& status) {
  bool all_well = true;
  for (const Json& cluster : status["clusters"]) {
    if (cluster["message"].is_null()) continue;
    fmt::print(stderr, "trawl: the sweep did not succeed on {}: {}\n", output::text_cell(cluster["name"]),
               output::text_cell(cluster["message"]));
    all_well = false;
  }
  return all_well;
}

}  // namespace trawl::cli
