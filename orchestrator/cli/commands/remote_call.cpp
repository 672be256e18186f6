// The other side of remote/: what trawl does on a cluster at the request of trawl on another machine.
#include "orchestrator/remote/remote_call.h"

#include <iostream>

#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/builtin_worker.h"
#include "orchestrator/control/doctor.h"
#include "orchestrator/control/queue_questions.h"
#include "orchestrator/control/submit.h"
#include "orchestrator/control/unattended.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/sweep/workload_reader.h"
#include "orchestrator/store/queries.h"

namespace trawl::cli {
namespace {

std::vector<control::Check> examine_here(const store::Store& store, spec::Sweep sweep, const fs::path& code) {
  spec::Cluster& cluster = sweep.clusters.at(0);
  std::vector<control::Check> checks;
  try {
    if (!cluster.remote_workload.empty())
      spec::resolve_remote_workload(cluster, fs::exists(code) ? code : fs::current_path());
  } catch (const BadInput& error) {
    checks.push_back({cluster.site.name, "the workload", false, error.what(),
                      "correct it for this cluster, or send the code with 'copy'"});
  }
  std::ranges::move(control::examine_cluster(store, sweep, cluster), std::back_inserter(checks));
  return checks;
}

int run_remote_call(const Arguments& arguments) {
  const std::string& kind = arguments.positional()[0];
  const fs::path folder = arguments.positional()[1];
  const Json details = Json::parse(read_file(folder / remote::kRemoteCallFile));
  const store::Store store = chosen_store(arguments);
  control::Patience patience;
  read_field(details, "patience", patience);
  if (kind == "adopt") control::adopt_sweep(store, details, folder / remote::kCopiedCode);
  if (kind == "examine") print_json(examine_here(store, details, folder / remote::kCopiedCode));
  if (kind == "import-waits")
    print_json(control::import_waits(store, details["site"], details["since"], patience));
  if (kind == "estimate") print_json(control::estimate_starts(details["site"], details["jobs"], patience));
  if (kind == "discover") fmt::print("{}", scheduler::scheduler_here().describe_site());
  if (kind == "build-worker") fmt::print("{}\n", control::build_worker(store, details).string());
  return kSuccess;
}

int run_mirror(const Arguments& arguments) {
  const store::SweepFolder folder = chosen_store(arguments).own_sweep(arguments.positional()[0]);
  const Json question = Json::parse(std::cin);
  store::write_requests(folder, question.at("requests"));
  // This starts the sweep in the first place, and again whenever its controller has been killed.
  if (!control::Lease::holder(folder.leases()) &&
      !store::is_finished(store::private_database(folder), folder, folder.cluster_names().at(0))) {
    control::advance(folder, control::Reach::kThisSiteOnly);
    if (control::wants_detached_controller(folder.read_spec())) control::leave_running(folder);
  }
  fmt::print("{}\n", dump(remote::answer_mirror(folder, question)));
  return kSuccess;
}

}  // namespace

CommandSpec remote_call_command() {
  return {"remote-call",  "KIND FOLDER", nullptr, "What trawl runs on a cluster behind SSH.", {},
          run_remote_call};
}

CommandSpec mirror_command() {
  return {"mirror", "SWEEP_ID", nullptr, "What trawl runs on a cluster behind SSH to fetch its journals.",
          {},       run_mirror};
}

}  // namespace trawl::cli
