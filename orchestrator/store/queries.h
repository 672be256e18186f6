// What the commands ask of the database. Rows are objects keyed by column.
#pragma once

#include "orchestrator/store/database.h"
#include "orchestrator/store/requests.h"
#include "orchestrator/store/snapshot.h"

namespace trawl::store {

using Rows = std::vector<Row>;

// By id, name or start of an id; the latest of that name, and with no name the latest of all. NAME~1 is the
// one before the latest. One's own come before imported ones, which must be named. Throws BadInput.
std::string find_sweep(const Database& database, const std::optional<std::string>& name);

Strings list_sweeps(const Database& database);
Strings list_unfinished_sweeps(const Database& database);

// Oldest first.
Strings list_sweeps_of_same_code(const Database& database, const std::string& cluster,
                                 const std::string& fingerprint);
// The trials that are done, each with the fields of a TrialPlanned and of a TrialReused.
void each_reusable(const Database& database, const ClusterKey& key,
                   const std::function<void(const Row&)>& visit);

// Rows of the `results` view, with the trial's `measurements`, `profile`, `swept` values and
// `planned_params`.
void each_result(const Database& database, const std::string& sweep,
                 const std::function<void(const Row&)>& visit);
// Rows of `ranks` or `collectives`, each with its trial's `stage`, `mode`, `cluster`, `gpu` and `swept`
// values.
void each_detail(const Database& database, const std::string& view, const std::string& sweep,
                 const std::function<void(const Row&)>& visit);
Strings list_columns(const Database& database, const std::string& view);
Row find_result(const Database& database, const std::string& trial);
// Whether a trial with the settings of `trial` is done in the stage that `other` belongs to.
bool has_twin_beside(const Database& database, const std::string& trial, const std::string& other);

// With no request still to be taken up.
bool is_finished(const Database& database, const SweepFolder& folder, const std::string& cluster);
Rows list_clusters(const Database& database, const std::string& sweep);
Rows list_stages(const Database& database, const ClusterKey& key);
// Each state that the stage's trials are in, with its count.
std::map<std::string, std::int64_t> count_trials(const Database& database, const ClusterKey& key, int stage);
// With the state, reason and wait of each one's latest attempt.
Rows list_jobs(const Database& database, const ClusterKey& key);
// Trials that did not succeed, grouped by cause, the commonest first.
Rows list_failures(const Database& database, const ClusterKey& key);
// The trials that are being measured, with when each began.
Rows list_running_trials(const Database& database, const ClusterKey& key);
// How many trials of each stage have the flag `shared_gpu`, `idle_gpu` or `straggler`, and the first of them.
Rows list_badly_placed(const Database& database, const ClusterKey& key);
Strings list_notices(const Database& database, const ClusterKey& key);

// Each time a trial was started, with the part of the log that it wrote.
Rows list_runs(const Database& database, const std::string& trial);

}  // namespace trawl::store
