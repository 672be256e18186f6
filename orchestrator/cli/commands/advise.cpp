#include <fmt/format.h>

#include "orchestrator/analysis/advice/advice.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/waits_for_advice.h"
#include "orchestrator/cli/work_options.h"
#include "orchestrator/output/advice_text.h"

namespace trawl::cli {
namespace {

int run_advise(const Arguments& arguments) {
  const auto work = given_work(arguments);
  StoredSweep sweep = open_sweep(arguments, arguments.first());
  if (work) sweep.spec.work = *work;
  Strings diagnostics;
  const store::Waits waits = waits_for_advice(sweep, arguments.has("estimate"), diagnostics);
  analysis::Advice advice = analysis::advise(sweep.database, sweep.spec, waits);
  for (const auto& problem : diagnostics) advice.warnings.push_back(problem);
  print_result(arguments.has("json"), advice, output::describe_advice);
  return kSuccess;
}

}  // namespace

CommandSpec advise_command() {
  return {
      "advise",
      "[SWEEP]",
      "say what to request, and why",
      "Says whether data or the model holds training back, whether a GPU is needed, which one finishes your\n"
      "real job soonest, queue included, and whether it is well used. It ends with the lines to paste.",
      {kSamplesOption,
       kEpochsOption,
       {"estimate", nullptr, "ask the scheduler afresh when each job would start, logging in if need be"},
       kJsonOption},
      run_advise};
}

}  // namespace trawl::cli
