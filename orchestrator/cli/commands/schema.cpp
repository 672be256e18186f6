#include "orchestrator/cli/command.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/spec/yaml/json_schema.h"

namespace trawl::cli {

CommandSpec schema_command() {
  return {"schema",
          "sweep|site",
          "print the JSON Schema of sweep or site files, for an editor",
          "With it, an editor completes keys, explains them and marks mistakes. Save it, and begin the\n"
          "YAML file with the line '# yaml-language-server: $schema=PATH'. 'trawl plan' checks more than a\n"
          "schema can.",
          {kJsonOption},
          [](const Arguments& arguments) {
            print_json(spec::json_schema(arguments.positional()[0]));
            return kSuccess;
          }};
}

}  // namespace trawl::cli
