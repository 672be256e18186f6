// What `compare` prints.
#pragma once

#include <ostream>

#include "common/json.h"
#include "orchestrator/analysis/compare/comparison.h"

namespace trawl::output {

// As "text", or in a table format. CSV and LaTeX hold the configurations alone.
void write_comparison(const analysis::Comparison& comparison, const std::string& format, std::ostream& out);
// A line for the result of --fail-below, and one for each warning.
std::string describe_gate(const analysis::Gate& gate);

}  // namespace trawl::output
