#include "common/error.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/spec/fields.h"

namespace trawl::cli {

CommandSpec import_command() {
  return {"import", "[SWEEP]",
          nullptr,  "",
          {},       [](const Arguments&) -> int { throw BadInput(spec::not_available("'trawl import'")); }};
}

}  // namespace trawl::cli
