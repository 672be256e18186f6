// The keys of a site or a workload that say how processes are started.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

// A list of arguments, or a line that needs no shell.
Strings read_command(const Node& node);

// The keys `launcher` and `launcher_options`.
void read_launcher(Mapping& fields, std::string& launcher, LauncherOptions& options,
                   Diagnostics& diagnostics);

// Those, with `setup` and `variants`, of a workload whose command has been read.
void read_launch_rules(Mapping& fields, Workload& workload, Diagnostics& diagnostics);

// "0-7,32-39", or a list of such ranges and numbers.
std::vector<int> read_cpu_list(const Node& node);

}  // namespace trawl::spec
