// The comparison table, a row for each trial. Whatever users wrote stays text in each format.
#pragma once

#include <functional>
#include <ostream>

#include "common/json.h"
#include "common/text.h"

namespace trawl::output {

inline const Strings kExportFormats = {"csv", "md", "json", "latex"};

// Visits every public result. It may be called twice, so that rows need not be held in memory.
using ResultSource = std::function<void(const std::function<void(const Json&)>&)>;

void export_results(const ResultSource& results, const std::string& format, std::ostream& out);

}  // namespace trawl::output
