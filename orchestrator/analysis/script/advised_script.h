// The advice as a job script: the user's own with the fewest changes, or else a new one.
#pragma once

#include "orchestrator/analysis/advice/request.h"

namespace trawl::analysis {

struct AdvisedScript {
  std::string text;
  // The user's script as it was measured. Nothing if the sweep began from none.
  std::optional<std::string> original;
  // The words that start it, before and after its file's name.
  Strings submit;
  Strings arguments;
  Strings notes;
};

// Throws Failure, with the reason, if there can be none.
AdvisedScript advised_script(const spec::Sweep& sweep, const Request& request, const store::Trial& chosen);

}  // namespace trawl::analysis
