#include "common/error.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/spec/fields.h"

namespace trawl::cli {

CommandSpec history_command() {
  return {"history", "[SWEEP]",
          nullptr,   "",
          {},        [](const Arguments&) -> int { throw BadInput(spec::not_available("'trawl history'")); }};
}

}  // namespace trawl::cli
