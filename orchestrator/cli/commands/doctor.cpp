#include "orchestrator/control/doctor.h"

#include <fmt/format.h>

#include "orchestrator/cli/chosen_sites.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/sweep_file.h"
#include "orchestrator/control/submit.h"
#include "orchestrator/output/colour.h"
#include "orchestrator/output/table.h"
#include "orchestrator/remote/remote_call.h"

namespace trawl::cli {
namespace {

using control::Check;

std::vector<Check> examine_remotely(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  std::vector<Check> checks = {{cluster.site.name, "running trawl over SSH"}};
  try {
    const std::string answer = remote::remote_call(cluster, "examine", control::part_for(sweep, cluster),
                                                   fs::path(sweep.file).parent_path());
    for (const Json& finding : Json::parse(answer)) checks.push_back(finding);
  } catch (const std::runtime_error& error) {
    checks[0] = {cluster.site.name, checks[0].check, false, error.what(),
                 fmt::format("see that 'ssh {}' works, and that 'workdir' can be written", cluster.site.ssh)};
  }
  return checks;
}

void print_checks(const std::vector<Check>& checks) {
  std::string cluster;
  for (const Check& finding : checks) {
    if (std::exchange(cluster, finding.cluster) != finding.cluster) fmt::print("{}\n", cluster);
    const std::string mark = !finding.ok            ? output::painted("FAILED", output::Tone::kBad)
                             : finding.note.empty() ? output::painted("ok    ", output::Tone::kGood)
                                                    : output::painted("note  ", output::Tone::kWarning);
    const std::string said = finding.problem + finding.note;
    fmt::print("  {}  {}{}{}\n", mark, output::one_line(finding.check), said.empty() ? "" : ": ",
               output::one_line(said));
    if (!finding.remedy.empty()) fmt::print("          To fix it: {}\n", finding.remedy);
  }
}

int run_doctor(const Arguments& arguments) {
  const spec::Sweep sweep = arguments.first() ? check_sweep_file(arguments, false).sweep
                                              : spec::Sweep{.clusters = chosen_sites(arguments)};
  const store::Store store = chosen_store(arguments);
  std::vector<Check> checks;
  for (const auto& cluster : sweep.clusters) {
    std::ranges::move(cluster.site.is_remote() ? examine_remotely(sweep, cluster)
                                               : control::examine_cluster(store, sweep, cluster),
                      std::back_inserter(checks));
  }
  if (arguments.has("json")) {
    print_json(checks);
  } else {
    print_checks(checks);
  }
  return std::ranges::all_of(checks, &Check::ok) ? kSuccess : kFailure;
}

}  // namespace

CommandSpec doctor_command() {
  return {"doctor",
          "[SWEEP.yaml]",
          "check account, partitions, GPU names, paths and programs",
          "Tries each GPU type and partition with the scheduler's dry run (or else a held job that is\n"
          "deleted at once), runs the site's setup lines on the login node, and says how to fix what\n"
          "fails. With a sweep, it checks that sweep's clusters, programs and data too.",
          {kClusterOption, kSetOption, kJsonOption},
          run_doctor};
}

}  // namespace trawl::cli
