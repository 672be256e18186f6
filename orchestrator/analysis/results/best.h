// Trials in the shape that `export --format json` and `best --json` print.
#pragma once

#include "orchestrator/analysis/tables/fields.h"
#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/queries.h"

namespace trawl::analysis {

// From a row of store::each_result.
Json public_result(store::Row row);
// Each of them, with `builtin_model` too. The database must outlive this.
RowSource trials_of(const store::Database& database, const spec::Sweep& sweep);
// Flat rows of the view `ranks` or `collectives`, after the `trial_id`, `stage`, `mode`, `cluster`, `gpu` and
// `configuration` of their trial.
RowSource details_of(const store::Database& database, const spec::Sweep& sweep, const std::string& view);
Strings detail_columns(const store::Database& database, const std::string& view);

// The best configuration for each cluster and GPU type, in one mode: `train` if there is any. Each row also
// has `chosen` (the swept values), `repeats`, `ties`, `objective`, `untried`, `retried`, `recommended` and
// `provisional`.
std::vector<Json> best_results(const store::Database& database, const spec::Sweep& sweep,
                               const std::optional<std::string>& mode = {});
// The same for each combination of values that the fields take, which each row has as `by`. If one of the
// fields is the mode, every mode has its rows.
std::vector<Json> best_results_by(const store::Database& database, const spec::Sweep& sweep,
                                  const std::vector<Field>& fields, const std::optional<std::string>& mode);

}  // namespace trawl::analysis
