// What a user's job script asks its scheduler for, in terms that suit every scheduler.
#pragma once

#include "common/json.h"
#include "common/os/subprocess.h"

namespace trawl::scheduler {

struct SubmittedScript {
  // For messages.
  std::string name;
  std::string text;
  // Those of the line that submits it, which win over its directives.
  Strings options;
};

struct DirectiveNote {
  // 0 for an option of the line that submits the script.
  int line = 0;
  std::string directive;
  std::string reason;

  TRAWL_JSON(DirectiveNote, line, directive, reason)
};

struct JobRequest {
  bool has_directives = false;
  std::string account;
  std::string partition;
  std::string qos;
  std::string cluster;
  std::string filesystems;
  // Where it starts, if not where it is submitted.
  std::string folder;

  int nodes = 1;
  int tasks_per_node = 1;
  int gpus_per_node = 0;
  // The scheduler's name for the type. Empty is any.
  std::string gpu_type;
  // As a site's `gpu_request`, where no other way to ask would do.
  std::string gpu_request;
  // For each task.
  std::optional<int> cpus;
  std::optional<std::int64_t> mem_per_node;
  std::optional<double> time;
  bool whole_node = false;

  // These choose nodes, so they hold only for the script's own GPU type.
  std::string constraint;
  Strings select;
  Strings node_directives;
  // Options to pass on to every job, and to those that have a GPU.
  Strings directives;
  Strings gpu_directives;
  // What the scheduler would set for the script.
  Environment variables;

  // The submitting line's options, less those that say what a rewritten script does.
  Strings other_options;
  std::vector<DirectiveNote> left_out;
  std::vector<DirectiveNote> warnings;
};

// How a scheduler's job scripts are read and changed. The functions throw BadInput, with the line.
struct ScriptSyntax {
  // Holds the folder that a job was submitted from.
  const char* submit_folder_variable;
  // The time limit follows it.
  const char* time_directive;
  // How many of the words after the submitting program are its options.
  std::size_t (*count_options)(const Strings& words);
  JobRequest (*read)(const SubmittedScript& script);
  // Its text, with as few changes as make it ask for the size, GPU, nodes, partition and time of `wanted`.
  std::string (*rewrite)(const SubmittedScript& script, const JobRequest& wanted);
};

}  // namespace trawl::scheduler
