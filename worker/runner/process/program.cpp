#include "worker/runner/process/program.h"

#include "common/error.h"
#include "worker/runner/process/preparation.h"

namespace trawl::runner {

Environment Programs::environment_after(const std::string& script, const fs::path& folder) {
  if (script.empty()) return current_environment();
  if (failures_.contains(script)) throw Failure(failures_[script]);
  if (environments_.contains(script)) return environments_[script];

  const TemporaryFolder scratch;
  const fs::path listing = scratch.path() / "environment";
  // A script that is sourced sees the shell's arguments, so the file is named as $0.
  const Command shell{.arguments = {"bash", "-c", script + R"(exec /usr/bin/env -0 >"$0")", listing},
                      .folder = folder};
  const auto [status, said] = run_preparation(shell, log_, keep_going_);
  if (!status) throw Failure("the job's time ran out in its setup lines");
  if (!status->succeeded() || !fs::exists(listing)) {
    throw Failure(failures_[script] =
                      "one of its setup lines failed" + (said.empty() ? "" : ": " + said.back()));
  }
  return environments_[script] = environment_from(split(read_file(listing), '\0'));
}

Program variant_for(const WorkItem& work, const TrialOrder& trial) {
  Program program{work.command, work.launch.launcher};
  for (const Variant& variant : work.launch.variants) {
    if (!variant.applies_to(trial.params)) continue;
    if (!variant.command.empty()) program.command = variant.command;
    if (!variant.launcher.empty()) program.launcher = variant.launcher;
    for (const auto& [name, value] : variant.env) program.env[name] = value;
  }
  for (const auto& [name, value] : trial.env) program.env[name] = value;
  program.launcher = trial.params.value(kLauncher, program.launcher);
  if (program.launcher.empty() && work.ranks &&
      (trial.ranks() > 1 || work.ranks->launcher == launcher::kNone))
    program.launcher = work.ranks->launcher;
  return program;
}

Program Programs::choose(const WorkItem& work, const TrialOrder& trial) {
  Program program = variant_for(work, trial);
  std::string script = work.launch.setup;
  for (const Variant& variant : work.launch.variants) {
    if (variant.applies_to(trial.params)) script += variant.setup;
  }
  program.environment = environment_after(script, work.cwd);
  return program;
}

}  // namespace trawl::runner
