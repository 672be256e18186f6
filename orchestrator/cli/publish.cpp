#include "common/error.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/spec/fields.h"

namespace trawl::cli {

CommandSpec publish_command() {
  return {"publish", "[SWEEP]",
          nullptr,   "",
          {},        [](const Arguments&) -> int { throw BadInput(spec::not_available("'trawl publish'")); }};
}

}  // namespace trawl::cli
