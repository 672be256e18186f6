// Turning the rows of exports into a sweep and its records.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/imported.h"

namespace trawl::importing {

// Of the rows that an earlier import brought and those of this one: the latest of each trial, where it is
// later than what the sweep's journals say. In the order of the trials.
std::vector<store::Trial> newest_rows(std::vector<store::Trial> held, std::vector<store::Trial> incoming,
                                      const store::TrialEnds& journals);

// As much of a sweep as rows tell.
spec::Sweep sweep_of_rows(const std::vector<store::Trial>& rows);

// Applies to the database, and gives `keep`, the records that add one cluster's rows and then bring it to an
// end: nothing more will be heard of its jobs. Throws BadInput if a row does not fit the sweep.
void record_rows(store::Database& database, const spec::Sweep& sweep, const std::string& cluster,
                 const std::vector<store::Trial>& rows, double time,
                 const std::function<void(const Json&)>& keep);

}  // namespace trawl::importing
