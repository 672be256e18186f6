#include "orchestrator/cli/sweep_file.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/text/units.h"
#include "orchestrator/cli/chosen_sites.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/submit.h"
#include "orchestrator/output/table.h"
#include "orchestrator/scheduler/job_setup.h"
#include "orchestrator/spec/yaml/text_file.h"

namespace trawl::cli {

CheckedSweep check_sweep_file(const Arguments& arguments, bool submitting) {
  if (const auto file = arguments.first(); file && file->ends_with(".py"))
    throw BadInput(
        fmt::format("trawl: {0} is no sweep file; to measure it, end the line with: -- python {0}", *file));
  CheckedSweep checked{
      spec::load_sweep({arguments.first().value_or("-"), arguments.all("set"), cluster_names(arguments),
                        submitting, arguments.program(), arguments.is_script()})};
  // They are stored as JSON, where they would become other words.
  if (const std::string typed = checked.sweep.file + " " + join(arguments.program(), " ");
      spec::encoding_error(typed))
    throw BadInput(fmt::format("trawl: '{}' is not UTF-8 text; rename that folder or file", trim(typed)));
  checked.sweep.search_paths = scheduler::current_search_paths();
  checked.sweep.reuse = arguments.has("reuse");
  checked.estimates = plan::estimate_stages(checked.sweep);
  for (const auto& warning : checked.warnings) fmt::print(stderr, "{}\n", warning);
  return checked;
}

store::SweepFolder submit_sweep_file(const Arguments& arguments, std::FILE* messages) {
  control::exit_on_interruption();
  const CheckedSweep checked = check_sweep_file(arguments, true);
  const spec::Sweep& sweep = checked.sweep;
  const store::Store store = chosen_store(arguments);
  store::SweepFolder folder = control::submit_sweep(store, sweep);
  Strings clusters;
  for (const auto& cluster : sweep.clusters) clusters.push_back(cluster.site.name);
  fmt::print(messages, "Submitted sweep {} ({}) to {}. Store: {}\n", output::one_line(sweep.name),
             folder.id(), join(clusters), store.folder().string());
  const plan::StageEstimate total = plan::total_of(checked.estimates);
  fmt::print(messages, "It has at most {} and {} of measuring.\n", counted(total.trials, "trial"),
             format_duration(total.seconds));
  return folder;
}

}  // namespace trawl::cli
