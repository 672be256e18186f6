#include "common/error.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/spec/fields.h"

namespace trawl::cli {

CommandSpec advise_command() {
  return {"advise", "[SWEEP]",
          nullptr,  "",
          {},       [](const Arguments&) -> int { throw BadInput(spec::not_available("'trawl advise'")); }};
}

}  // namespace trawl::cli
