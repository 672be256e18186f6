// The advised job script as `advise` shows and writes it.
#pragma once

#include "orchestrator/analysis/advice/advice.h"
#include "orchestrator/cli/stored_sweep.h"

namespace trawl::cli {

// Secrets are hidden in all of these.
struct ShownScript {
  // From the user's own script to the advised one. Nothing if the sweep began from none.
  std::optional<std::string> script_diff;
  // Where it was written, and the command that starts it.
  std::optional<std::string> script_file;
  std::optional<std::string> script_command;
  Strings script_notes;

  TRAWL_JSON(ShownScript, script_diff, script_file, script_command, script_notes)
};

// Writes it to `file` if there is one, and then throws where it cannot. Otherwise a note says why not.
ShownScript give_script(const StoredSweep& sweep, const analysis::Advice& advice,
                        const std::optional<std::string>& file);

std::string describe_script(const ShownScript& script);

}  // namespace trawl::cli
