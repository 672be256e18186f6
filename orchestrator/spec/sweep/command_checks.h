// A trial is one run of one program. These commands would start other runs instead.
#pragma once

#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

// Throws BadInput, with what to write instead, for a command that submits jobs or is a Hydra multirun.
void refuse_other_runs(const Strings& command, const Origin& origin);

}  // namespace trawl::spec
