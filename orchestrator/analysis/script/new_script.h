// A whole job script, for a sweep that began from a command or a sweep file.
#pragma once

#include "orchestrator/analysis/advice/request.h"

namespace trawl::analysis {

// `training` is the program's line, after any comments. The placeholders of a trial's own folders, in it and
// in `variant`, are given folders of the job's.
std::string new_script(const spec::Sweep& sweep, const spec::Cluster& cluster, const Request& request,
                       const Variant& variant, const std::string& training);

}  // namespace trawl::analysis
