// A sweep's trials, packed small enough for one page.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/database.h"

namespace trawl::analysis {

// Takes the `featured` trials first, then others for as long as there is room. Gives
// - `labels`, each distinct pair of a name and a value, and `figures`, the names of the numeric columns;
// - `rows`: [short id, number, indexes into `labels`, a value for each of `figures`];
// - `folded` by short id, for each trial that stands for repeats or cannot win: [runs, rate, low, high, the
//   objective's figure, whether it is ruled out]. The other repeats have the label `is_repeat`;
// - `details` by short id, for the first of them: all parameters and measurements, telemetry and ranks;
// - `provenance`: for each cluster and GPU type, the values that each fact had.
Json pack_trials(const store::Database& database, const spec::Sweep& sweep, const Strings& featured);

}  // namespace trawl::analysis
