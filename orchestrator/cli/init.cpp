#include <fmt/format.h>

#include "common/error.h"
#include "common/files.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/spec/embedded.h"

namespace trawl::cli {
namespace {

int run_init(const Arguments& arguments) {
  const bool is_site = arguments.has("site");
  const char* name = is_site ? "site.yaml" : "sweep.yaml";
  fs::path path = fs::absolute(arguments.first().value_or(name));
  if (fs::is_directory(path)) path /= name;
  const std::string shown = fs::proximate(path);
  if (!create_once(path, spec::embedded_file(fmt::format("templates/{}", name)))) {
    throw BadInput(fmt::format("trawl: {} exists already, and was left as it is; give another name", shown));
  }
  if (is_site) {
    fmt::print("Wrote {0}. Fill it in, then: trawl plan sweep.yaml --cluster {0}\n", shown);
  } else {
    fmt::print("Wrote {0}. Check it with 'trawl plan {0}'; run it with 'trawl run {0}'.\n", shown);
  }
  return kSuccess;
}

}  // namespace

CommandSpec init_command() {
  return {"init",
          "[FILE]",
          "write a sweep file, or a site file, to start from",
          "Writes a commented sweep that runs as it is (sweep.yaml by default). It never overwrites a file.",
          {{"site", nullptr, "write a site file for a Slurm cluster instead (site.yaml by default)"}},
          run_init};
}

}  // namespace trawl::cli
