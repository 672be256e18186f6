// How a workload's processes are started (docs/guides/distributed.md).
#pragma once

#include "common/json.h"
#include "common/os/subprocess.h"

namespace trawl {

namespace launcher {
inline constexpr const char* kSrun = "srun";
inline constexpr const char* kMpiexec = "mpiexec";
inline constexpr const char* kTorchrun = "torchrun";
// The program launches its own ranks.
inline constexpr const char* kNone = "none";
inline const Strings kAll = {kSrun, kMpiexec, kTorchrun, kNone};
}  // namespace launcher

// By launcher: more arguments for it.
using LauncherOptions = std::map<std::string, Strings>;

// What differs from the workload in trials whose parameter has that value.
struct Variant {
  std::string parameter;
  std::string value;
  Strings command;
  // A script.
  std::string setup;
  std::string launcher;
  Environment env;

  bool applies_to(const Json& params) const {
    return params.contains(parameter) && plain_text(params[parameter]) == value;
  }

  TRAWL_JSON(Variant, parameter, value, command, setup, launcher, env)
};

// As the workload says.
struct LaunchRules {
  std::string launcher;
  LauncherOptions options;
  // A script, which runs after the site's lines.
  std::string setup;
  std::vector<Variant> variants;
  // The library to preload.
  std::string mpitrace;

  TRAWL_JSON(LaunchRules, launcher, options, setup, variants, mpitrace)
};

// As the site says, for a sweep that has ranks.
struct RankRules {
  // Empty if the runner is to start them itself.
  std::string launcher;
  // What starts one process on each node: srun or mpiexec.
  std::string node_launcher;
  LauncherOptions options;
  // The CPUs that are nearest to each GPU.
  std::vector<std::vector<int>> cpu_map;

  TRAWL_JSON(RankRules, launcher, node_launcher, options, cpu_map)
};

}  // namespace trawl
