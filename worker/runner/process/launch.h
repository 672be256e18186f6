// The command and environment that a trial's process is started with (docs/reference/protocol.md).
#pragma once

#include "worker/runner/trial/trial_setting.h"

namespace trawl::runner {

// Gone with the trial.
struct ProtocolFiles {
  fs::path folder;
  // On the node's own disk, which `folder` is too unless ranks on other nodes must reach it.
  fs::path scratch = folder;
  // Of several copies that run at once, each has the events of that rank.
  int copy = 0;

  fs::path events(int rank = 0) const {
    return folder / (rank == 0 ? "events" : "events." + std::to_string(rank));
  }
  fs::path params() const { return folder / "params.json"; }
  fs::path stop() const { return folder / "stop"; }
  // Ranks share `scratch`, and each has its own list.
  fs::path task_list() const;
  // For the runs that the Python reporter keeps from the user's experiment trackers.
  fs::path trackers() const { return scratch / "trackers"; }
};

// All that is the same for the ranks of one node.
struct Launch {
  Strings arguments;
  std::string folder;
  // What the sweep itself sets.
  Environment env;
  // What trawl sets, unless the sweep does.
  Environment defaults;
  Environment protocol;
  Json params;
  // The Python reporter's options and folder, or null.
  Json reporter;
  std::string reporter_folder;
  std::string mpitrace;
  int gpus = 0;
  // The number of CPUs that the trial has for it.
  int cpus = 1;
  std::optional<std::int64_t> mem;
  // It is part of a sweep that has ranks.
  bool has_ranks = false;
  // What the scheduler's variables are to say.
  int task_cpus = 1;
  int node_cpus = 1;
  std::optional<protection::Policy> protection;
  // Only for a process of the runner's own.
  int copies = 1;

  TRAWL_JSON(Launch, arguments, folder, env, defaults, protocol, params, reporter, reporter_folder, mpitrace,
             gpus, cpus, mem, has_ranks, task_cpus, node_cpus, protection)
};

// Those paths, with that folder for {{data_dir}}.
Strings with_data_folder(Strings paths, const std::string& folder);

// Throws Failure.
Launch describe_launch(const TrialSetting& setting, int node = 0);

// Also writes the files that the command is to find. With no `cpus`, it may use all.
Command prepare_launch(const Launch& launch, Environment environment, const ProtocolFiles& files,
                       const std::vector<int>& cpus);

}  // namespace trawl::runner
