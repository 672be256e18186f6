#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/output/summaries.h"

namespace trawl::cli {
namespace {

std::optional<Mode> mode_asked_for(const Arguments& arguments, const spec::Sweep& sweep) {
  Strings modes;
  for (const spec::Stage& stage : sweep.stages) {
    if (!is_one_of(name_of(stage.mode), modes)) modes.emplace_back(name_of(stage.mode));
  }
  auto mode = arguments.value("mode");
  if (mode && !is_one_of(*mode, modes))
    throw BadInput(
        fmt::format("trawl: no stage of the sweep has mode '{}'; {}", *mode, suggest(*mode, modes)));
  return enum_named<Mode>(mode.value_or(""));
}

int run_best(const Arguments& arguments) {
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  const auto mode = mode_asked_for(arguments, sweep.spec);
  std::vector<analysis::Field> by;
  if (arguments.has("by")) {
    by = analysis::Fields::of_trials(analysis::trials_of(sweep.database, sweep.spec))
             .find_all(arguments.all("by"), "--by");
  }
  const auto results = by.empty() ? analysis::best_results(sweep.database, sweep.spec, mode)
                                  : analysis::best_results_by(sweep.database, sweep.spec, by, mode);
  print_result(arguments.has("json"), results,
               [&](const auto& best) { return output::describe_best(best, by); });
  return kSuccess;
}

}  // namespace

CommandSpec best_command() {
  return {
      "best",
      "[SWEEP]",
      "print the best configuration per cluster and GPU",
      "Prints the best configuration for each cluster and GPU type, and the stage that found it. Modes are\n"
      "never ranked against each other: if any 'train' trial has a result, only those count.",
      {{"by", "NAMES", "the best for each value of these instead, such as batch_size or gpu,precision"},
       {"mode", "MODE", "rank the trials of this mode, such as noop"},
       kJsonOption},
      run_best};
}

}  // namespace trawl::cli
