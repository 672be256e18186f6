// The shell lines that give a job its folder and its software. `trawl doctor` runs the same ones.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::scheduler {

// This shell's search paths and its Python environment. Only these are stored: the rest may hold secrets.
Environment current_search_paths();

// For a job that starts with none of the user's variables. The node's own paths stay, after the user's.
Strings search_path_lines(const spec::Sweep& sweep, const spec::Cluster& cluster);

// The site's `setup`, in the workload's folder. The environment that the user submitted from wins over one
// that a shipped profile loads, and loses to one that the user's own lines do.
Strings setup_lines(const spec::Sweep& sweep, const spec::Cluster& cluster);

}  // namespace trawl::scheduler
