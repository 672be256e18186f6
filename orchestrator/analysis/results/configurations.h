// Trials with their repeats folded together.
#pragma once

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::analysis {

// A row for each configuration of each stage: that of its middle repeat, with the repeats' mean rate and the
// interval between them. It also has `runs` (the `samples_per_s` and `ci95` of each repeat that is done) and
// `failed_repeats`. One that ever ran out of memory has that repeat's row. Profiled trials are left out.
RowSource configurations_of(RowSource trials);

// Whether a trial or configuration has a rate that may be ranked.
bool has_full_result(const Json& row);
// It crashed, or ran out of memory or time.
bool has_failed(const Json& row);
// One with no full result is slower than any that has one.
bool is_faster(const Json& row, const Json& other);

// Parameters, variables, and the resources that can change a rate, as Settings.
Json settings_of_row(const Json& row);
// The same for people to read, without the counts that go without saying.
Json stated_settings_of_row(const Json& row);

}  // namespace trawl::analysis
