// From a sweep file, and the site files that it names, to a checked Sweep.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::spec {

struct SweepRequest {
  fs::path file;
  // Each "path.to.key=value".
  Strings overrides;
  // If any, they replace the sweep's own.
  Strings clusters;
  // A plan may be made far from the cluster's files; a submission may not.
  bool submitting = false;
  // If given, it is the whole sweep, and there is no file.
  Strings command;
  // The command is a job script and its arguments.
  bool is_script = false;
};

struct LoadedSweep {
  Sweep sweep;
  Strings warnings;
  // The YAML of the standard protocol, if the file left the stages out.
  std::optional<std::string> standard_stages;
};

// Throws BadInput if no sweep may have that command.
void check_typed_command(const Strings& command);

// Throws one BadInput that lists every mistake.
LoadedSweep load_sweep(const SweepRequest& request);

// For its sweep: that of its Python script, or else of the program.
std::string name_of_command(const Strings& command);

}  // namespace trawl::spec
