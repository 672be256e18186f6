#pragma once

#include "orchestrator/spec/site.h"
#include "orchestrator/store/records.h"

namespace trawl::scheduler {

// The site's template, filled in for one job. Throws BadInput if a value cannot stand where the template has
// it.
std::string render_job_script(const spec::Site& site, const store::JobPlanned& job,
                              const fs::path& job_folder, const fs::path& runner);

}  // namespace trawl::scheduler
