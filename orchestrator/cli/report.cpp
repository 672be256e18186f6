#include "common/error.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/spec/fields.h"

namespace trawl::cli {

CommandSpec report_command() {
  return {"report", "[SWEEP]",
          nullptr,  "",
          {},       [](const Arguments&) -> int { throw BadInput(spec::not_available("'trawl report'")); }};
}

}  // namespace trawl::cli
