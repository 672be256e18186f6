// Runs a job's trials so that they share what they can of their start-up (docs/reference/start-up.md).
#pragma once

#include "worker/runner/startup/script_setup.h"
#include "worker/runner/startup/warm_start.h"

namespace trawl::runner {

class Starter {
 public:
  Starter(const fs::path& scratch, bool shares_machine)
      : script_(scratch / "script", shares_machine), warm_(scratch / "warm") {}

  // As run_trial().
  std::optional<TrialEnded> run(const TrialSetting& setting);
  // Of a job script's set-up, if that has been run since this was last asked.
  std::optional<double> take_setup_seconds() { return std::exchange(setup_seconds_, std::nullopt); }

 private:
  std::optional<TrialEnded> run_script(const TrialSetting& setting);

  ScriptSetup script_;
  WarmStart warm_;
  std::optional<double> setup_seconds_;
};

}  // namespace trawl::runner
