#include <fmt/format.h>

#include "orchestrator/analysis/advice/advice.h"
#include "orchestrator/analysis/results/past_waits.h"
#include "orchestrator/cli/chosen_sites.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/script_output.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/work_options.h"
#include "orchestrator/control/queue_questions.h"
#include "orchestrator/output/advice_text.h"
#include "orchestrator/plan/forecast.h"

namespace trawl::cli {
namespace {

// Returns what stood in the way.
Strings add_estimates(const StoredSweep& sweep, store::Waits& waits) {
  auto jobs = analysis::jobs_under_advice(sweep.database, sweep.spec, waits);
  Strings diagnostics;
  for (const spec::Site& site : sites_with_queues(sweep.spec)) {
    const auto estimates = control::estimate_starts(site, jobs[site.name]);
    for (std::size_t i = 0; i < estimates.size(); ++i) {
      store::Wait wait = plan::as_wait(site, jobs[site.name].at(i));
      wait.source = store::wait_source::kEstimate;
      wait.seconds = estimates[i].wait_s.value_or(0);
      if (estimates[i].wait_s) {
        waits.push_back(wait);
      } else {
        diagnostics.push_back(
            fmt::format("{} gave no estimate for {}: {}", site.name, wait.gpu, estimates[i].problem));
      }
    }
  }
  return diagnostics;
}

int run_advise(const Arguments& arguments) {
  const auto work = given_work(arguments);
  StoredSweep sweep = open_sweep(arguments, arguments.first());
  if (work) sweep.spec.work = *work;
  store::Waits waits = analysis::known_waits(sweep.database, sweep.folder.store());
  const Strings diagnostics = arguments.has("estimate") ? add_estimates(sweep, waits) : Strings{};
  analysis::Advice advice = analysis::advise(sweep.database, sweep.spec, waits);
  for (const auto& problem : diagnostics) advice.warnings.push_back(problem);
  const ShownScript script = give_script(sweep, advice, arguments.value("output"));
  Json json = advice;
  if (advice.request) json["request"].update(script);
  print_result(arguments.has("json"), json,
               [&](const Json&) { return output::describe_advice(advice) + describe_script(script); });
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
       {"estimate", nullptr, "also ask the scheduler when each job would start; nothing is submitted"},
       {"output,o", "FILE", "write the advised job script there; nothing is submitted"},
       kJsonOption},
      run_advise};
}

}  // namespace trawl::cli
