// The benchmark page that `history` writes.
#pragma once

#include <ostream>

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::output {

// Markdown, with a section for each model and mode, from the rows of analysis::benchmark_history.
void write_history_page(const analysis::RowSource& rows, std::ostream& out);

}  // namespace trawl::output
