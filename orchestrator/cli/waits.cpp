#include "orchestrator/analysis/waits.h"

#include <fmt/format.h>

#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/output/summaries.h"

namespace trawl::cli {
namespace {

int run_waits(const Arguments& arguments) {
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  const auto only = arguments.first() ? std::optional(sweep.spec.id) : std::nullopt;
  const std::vector<Json> summaries = analysis::summarise_waits(store::list_waits(sweep.database, only));
  if (arguments.has("json")) {
    print_json(summaries);
  } else {
    fmt::print("{}", output::describe_waits(summaries));
  }
  return kSuccess;
}

}  // namespace

CommandSpec waits_command() {
  return {
      "waits",
      "[SWEEP]",
      "print queue waits per cluster and GPU type",
      "Prints how long jobs waited, from being eligible to starting, over the whole store or for one sweep.\n"
      "These are short jobs: a long one may wait much longer.",
      {kJsonOption},
      run_waits};
}

}  // namespace trawl::cli
