#include "worker/runner/process/program.h"

#include "common/error.h"
#include "common/trial/command.h"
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

Program Programs::choose(const WorkItem& work, const TrialOrder& trial) {
  Program program{variant_for(work.command, work.launch, trial)};
  if (program.launcher.empty() && work.ranks &&
      (trial.resources.ranks() > 1 || work.ranks->launcher == launcher::kNone))
    program.launcher = work.ranks->launcher;
  if (work.is_script) program.launcher = launcher::kNone;
  program.environment = environment_after(program.setup, work.cwd);
  return program;
}

}  // namespace trawl::runner
