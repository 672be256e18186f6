// A user's job script: knowing one, reading it, and the words that submit it.
#pragma once

#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

// "job.sh ARGUMENTS", with or without the submitting program and its options in front.
struct ScriptCall {
  // Null if no submitting program is named.
  const scheduler::Traits* scheduler = nullptr;
  Strings options;
  Node file;
  Strings arguments;
};

ScriptCall read_script_call(const Node& words);

// By its ending or its first line.
bool is_job_script(const fs::path& file);

// For a command that submits a job script, or runs one that has directives: the words of `workload.script`.
std::optional<Strings> script_in_command(const Strings& command);

// Throws BadInput, with the cause, for one that bash or a scheduler would not take.
std::string read_script_text(const fs::path& file);

// Those that the text has a directive for.
std::vector<const scheduler::Traits*> schedulers_of_script(const std::string& text);

}  // namespace trawl::spec
