// What the runner and its agents say to each other. A message is an object with one key.
//
//   agent:  hello
//   runner: rank, or setup
//   agent:  events, output, out_of_memory, alive ...        setup: output, alive ..., then done
//   runner: stop, new_epoch, terminate
//   agent:  exit
//   runner: dismiss
//   agent:  usage
//
// An agent leaves, and kills what it started, as soon as the link closes.
#pragma once

#include "worker/runner/process/launch.h"

namespace trawl::runner {

inline constexpr const char* kAgentOption = "--agent";
inline constexpr const char* kTorchrunOption = "--torchrun";
inline constexpr const char* kInvitationVariable = "TRAWL_AGENT";

// In the environment, which unlike a command line no other user can read.
struct Invitation {
  Strings addresses;
  int port = 0;
  std::string secret;
  // The launcher gives an agent its number in one of these, and a torchrun its node's in one of the others.
  Strings rank_variables;
  Strings node_variables;

  TRAWL_JSON(Invitation, addresses, port, secret, rank_variables, node_variables)
};

struct Hello {
  std::string secret;
  int rank = 0;
  std::string host;
  std::string node;
  // From rank 0.
  int free_port = 0;

  TRAWL_JSON(Hello, secret, rank, host, node, free_port)
};

struct RankOrder {
  Launch launch;
  // RANK and the like, unless the launcher is one that sets them.
  Environment variables;
  // For a launcher that does not say which GPUs the job has.
  std::string devices;
  int local_rank = 0;
  int local_ranks = 1;
  // Its place among the ranks of its host, which in a test cluster holds several nodes.
  int slot = 0;
  int slots = 1;
  // For each rank of its node: the CPUs that are nearest to that one's GPU. They may overlap.
  std::vector<std::vector<int>> near_cpus;
  // What to take out of the page cache at each new epoch.
  Strings evicted;
  // The name of a temporary folder that the ranks of a node share.
  std::string node_folder;

  TRAWL_JSON(RankOrder, launch, variables, devices, local_rank, local_ranks, slot, slots, near_cpus, evicted,
             node_folder)
};

// Work for each node between trials.
struct NodeSetup {
  // One of these three says what it is: data to stage into that folder, ...
  Staging staging;
  // ... a state for the page cache, ...
  std::optional<CacheState> cache;
  // ... or that the folder is to go.
  bool removes_folder = false;

  std::string local_disk;
  // On the local disk.
  std::string folder_name;
  std::string cwd;
  Strings cached;
  // The memory of the node's ranks, if the trial limits it.
  std::optional<std::int64_t> room;

  TRAWL_JSON(NodeSetup, staging, cache, removes_folder, local_disk, folder_name, cwd, cached, room)
};

}  // namespace trawl::runner
