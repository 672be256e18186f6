#include "orchestrator/cli/command.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/spec/json_schema.h"

namespace trawl::cli {

CommandSpec schema_command() {
  return {"schema",
          "sweep|site",
          "print the JSON Schema of sweep or site files, for an editor",
          "With it, an editor completes keys, explains them and marks mistakes. Save it, and begin the YAML "
          "file\n"
          "with the line '# yaml-language-server: $schema=PATH'. 'trawl plan' checks more than a schema can.",
          {kJsonOption},
          [](const Arguments& arguments) {
            print_json(spec::json_schema(arguments.positional()[0]));
            return kSuccess;
          }};
}

}  // namespace trawl::cli
