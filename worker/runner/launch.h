// The command and environment that a trial is started with (docs/protocol.md).
#pragma once

#include "worker/runner/trial.h"

namespace trawl::runner {

// On the node, and gone with the trial.
struct ProtocolFiles {
  TemporaryFolder folder;

  fs::path events() const { return folder.path() / "events"; }
  fs::path params() const { return folder.path() / "params.json"; }
  fs::path stop() const { return folder.path() / "stop"; }
  // For what the Python reporter keeps a program from writing to the user's own files.
  fs::path diverted() const { return folder.path() / "diverted"; }
};

// Also writes the files that the command is to find. Throws Failure.
Command prepare_launch(const TrialSetting& setting, const ProtocolFiles& files);

}  // namespace trawl::runner
