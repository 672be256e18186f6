// One HTML file that holds the report's data, style and scripts (templates/report).
#pragma once

#include "common/json.h"

namespace trawl::output {

std::string report_page(const Json& data);

// False if Chart.js could not be had when trawl was built. The page then shows tables in place of charts.
bool report_has_charts();

}  // namespace trawl::output
