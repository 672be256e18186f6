#include "common/error.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/spec/fields.h"

namespace trawl::cli {

CommandSpec compare_command() {
  return {"compare", "[SWEEP]",
          nullptr,   "",
          {},        [](const Arguments&) -> int { throw BadInput(spec::not_available("'trawl compare'")); }};
}

}  // namespace trawl::cli
