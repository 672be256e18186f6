#pragma once

#include "orchestrator/spec/sweep/sweep_reader.h"
#include "tests/support.h"

namespace trawl {

inline const std::string kAnyProgram = "workload: {command: [sh]}\n";
inline const std::string kLabSite = "{name: lab, scheduler: slurm, gpus: {slow: , fast: , third: }}";

// Loads the text as sweep.yaml, for a cluster with that site file.
inline spec::LoadedSweep load(const std::string& sweep, const Strings& overrides = {},
                              const std::string& site = kLabSite) {
  const TemporaryFolder folder;
  write_file(folder.path() / "sweep.yaml", sweep);
  write_file(folder.path() / "site.yaml", site);
  return spec::load_sweep({folder.path() / "sweep.yaml", overrides, {folder.path() / "site.yaml"}});
}

}  // namespace trawl
