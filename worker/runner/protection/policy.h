// What a protected trial may really change, and what each of its processes must be given.
#pragma once

#include "common/json.h"
#include "common/os/subprocess.h"

namespace trawl::protection {

struct Policy {
  // On the node's own disk, and gone with the trial. Ranks on one node share it.
  std::string scratch;
  // The folders that trawl gives the trial, and what the user has listed.
  Strings own_folders;
  Strings writable;
  // Where libraries may add files, but not change those that are there.
  Strings caches;
  // Given back to a program whose launcher has cleared the environment.
  Environment variables;
  // Kept first on PYTHONPATH. Empty for none.
  std::string reporter_folder;
  // The workload's own folder.
  std::string project;
  // The sweep's snapshot of the user's code, and a file in which to list the code that this trial reads.
  std::string snapshot;
  std::string code_list;
  // For a launcher's task: where to start, if that folder exists only in the trial.
  std::string start_in;
  // A file in which each protected command names its process, since a launcher's tasks have other parents.
  std::string task_list;

  // `scratch` outlives the command, on every node, so that later commands can start from its changes.
  bool is_kept = false;
  // The scratch folder of such a command.
  std::string inherited;
  // What it changed after the latest of the times in this file is undone first.
  std::string undo_times;
  // The scratch folder of one whose changes are all to be undone.
  std::string discarded;
  // The job's own folders on the node. If they are writable, a kept command's changes there can be undone
  // too.
  Strings job_folders;

  TRAWL_JSON(Policy, scratch, own_folders, writable, caches, variables, reporter_folder, project, snapshot,
             code_list, start_in, task_list, is_kept, inherited, undo_times, discarded, job_folders)
};

// The argument of trawl-runner that is followed by a policy, and then by the command to protect.
inline constexpr std::string_view kProtectOption = "--protect=";

inline fs::path preload_file(const Policy& policy) { return fs::path(policy.scratch) / "preload.so"; }

// What goes before a command to run it under that policy.
Strings protecting_words(const Policy& policy);

// The folders in which libraries keep downloads and compiled kernels, for a program with that environment.
Strings library_caches(const Environment& environment);

// Resolves symbolic links, and adds what must be writable on this node: devices, and MPI's meeting places.
Policy for_this_node(Policy policy);

// Whether `path` is `folder` or lies below it. Both are absolute, with no slash at the end.
bool is_within(std::string_view path, std::string_view folder);
bool is_within_any(std::string_view path, const Strings& folders);

}  // namespace trawl::protection
