#include <fmt/format.h>

#include "orchestrator/analysis/advice/advice.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/script_output.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/waits_for_advice.h"
#include "orchestrator/cli/work_options.h"
#include "orchestrator/output/advice_text.h"
#include "orchestrator/spec/yaml/document.h"

namespace trawl::cli {
namespace {

int run_advise(const Arguments& arguments) {
  const auto work = given_work(arguments);
  const std::string goal_name = spec::scalar_node(arguments.value("goal").value_or("soonest"), {"--goal"})
                                    .choice("goal", {"soonest", "cheapest"});
  const auto goal = goal_name == "cheapest" ? analysis::Goal::kCheapest : analysis::Goal::kSoonest;
  StoredSweep sweep = open_sweep(arguments, arguments.first());
  if (work) sweep.spec.work = *work;
  Strings diagnostics;
  const store::Waits waits =
      waits_for_advice(sweep, arguments.has("estimate") ? Asking::kInsisting : Asking::kAsUsual, diagnostics);
  analysis::Advice advice = analysis::advise(sweep.database, sweep.spec, waits, goal);
  for (const auto& problem : diagnostics) advice.warnings.push_back(problem);
  const ShownScript script = give_script(sweep, advice, arguments.value("output"));
  Json json = advice;
  if (advice.request) json["request"].update(script);
  print_result(arguments.has("json"), json, [&](const Json&) {
    return output::describe_advice(advice, arguments.has("explain"), script.script_diff.has_value()) +
           describe_script(script);
  });
  return kSuccess;
}

}  // namespace

CommandSpec advise_command() {
  return {"advise",
          "[SWEEP]",
          "say what to request, and why",
          "Opens with what to request and what that gains. Then it says whether data or the model holds "
          "training\n"
          "back, which GPU finishes your real job soonest, and what else makes it faster.",
          {kSamplesOption,
           kEpochsOption,
           {"estimate", nullptr, "ask the scheduler afresh when each job would start, logging in if need be"},
           {"goal", "GOAL", "what the request is chosen for: soonest (the default) or cheapest"},
           {"explain", nullptr, "also give the evidence, and the questions that have no answer"},
           {"output,o", "FILE", "write the advised job script there; nothing is submitted"},
           kJsonOption},
          run_advise};
}

}  // namespace trawl::cli
