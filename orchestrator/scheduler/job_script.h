// From a planned job to the script that is submitted.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/records.h"

namespace trawl::scheduler {

// The site's template, filled in for one job that runs `command_line`. Throws BadInput if a value cannot
// stand where the template has it.
std::string render_job_script(const spec::Sweep& sweep, const spec::Cluster& cluster,
                              const store::JobPlanned& job, const JobFolder& folder,
                              const std::string& command_line);

std::string runner_command_line(const fs::path& runner, const JobFolder& folder);

// The shortest job that the site allows on that GPU type, by default a small one.
store::JobPlanned smallest_job(const spec::Site& site, const std::string& gpu, const std::string& name,
                               const Resources& needs = {1, std::int64_t{1} << 30});

}  // namespace trawl::scheduler
