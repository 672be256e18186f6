#include "orchestrator/analysis/results/past_waits.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/text/units.h"
#include "orchestrator/cli/chosen_sites.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/history_refresh.h"
#include "orchestrator/control/queue_questions.h"
#include "orchestrator/output/waits_text.h"
#include "orchestrator/plan/forecast.h"
#include "orchestrator/store/queries.h"

namespace trawl::cli {
namespace {

const Strings kJobShapeOptions = {"gpu", "gpus-per-node", "nodes", "cpus", "mem", "time"};

int parse_small_count(const std::string& text) {
  constexpr double kMost = 10'000;
  const double count = to_number(text).value_or(0);
  if (count < 1 || count > kMost || count != std::floor(count))
    throw BadInput(fmt::format("'{}' is not a whole number from 1 to 10,000", text));
  return static_cast<int>(count);
}

std::vector<spec::Site> sites_to_ask(const Arguments& arguments, const store::Store& store) {
  const bool has_sweeps = store.exists() && !fs::is_empty(store.folder() / "sweeps");
  std::vector<spec::Site> sites =
      sites_with_queues(!arguments.has("cluster") && (has_sweeps || arguments.first())
                            ? open_sweep(arguments, arguments.first()).spec
                            : spec::Sweep{.clusters = chosen_sites(arguments)});
  if (sites.empty())
    throw BadInput("trawl: jobs on this machine wait in no queue; name a cluster with --cluster SITE");
  return sites;
}

store::JobPlanned job_to_estimate(const Arguments& arguments, const spec::Site& site,
                                  const std::string& gpu) {
  Settings settings = spec::starting_settings({site}, gpu);
  for (const auto& [option, name] :
       {std::pair("nodes", kNodes), std::pair("gpus-per-node", kGpusPerNode), std::pair("cpus", kCpus)}) {
    if (const auto count = arguments.parsed(option, parse_small_count)) settings[name] = *count;
  }
  if (const auto mem = arguments.parsed("mem", parse_bytes)) settings[kMem] = *mem;
  return plan::real_job(site, gpu, resources_in(settings, gpu),
                        arguments.parsed("time", parse_duration).value_or(kDay));
}

int print_estimates(const Arguments& arguments, const std::vector<spec::Site>& sites) {
  const Strings asked = arguments.has("gpu") ? arguments.all("gpu") : Strings{spec::kAllGpus};
  std::vector<analysis::ExpectedStart> rows;
  for (const spec::Site& site : sites) {
    std::vector<store::JobPlanned> jobs;
    for (const auto& gpu : spec::named_gpus(site, asked))
      jobs.push_back(job_to_estimate(arguments, site, gpu));
    const auto estimates = control::estimate_starts(site, jobs);
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      const store::Wait job = plan::as_wait(site, jobs[i]);
      rows.push_back({site.name, job.gpu, plan::name_size_class(plan::size_class(job)), job.nodes,
                      job.gpu_count, job.walltime_s.value_or(0), unless_empty(job.partition),
                      estimates.at(i).wait_s, unless_empty(estimates.at(i).problem)});
    }
  }
  if (rows.empty())
    throw BadInput(
        fmt::format("trawl: unknown GPU type '{}'; {}", asked[0], suggest(asked[0], sites[0].gpu_names())));
  print_result(arguments.has("json"), rows, output::describe_start_estimates);
  return std::ranges::any_of(rows, [](const auto& row) { return row.wait_s.has_value(); }) ? kSuccess
                                                                                           : kFailure;
}

void import_histories(const store::Store& store, const std::vector<spec::Site>& sites, double period) {
  for (const spec::Site& site : sites) {
    const store::Waits listed = control::import_waits(store, site, wall_time() - period);
    fmt::print(stderr, "Imported {} from the last {} on {} into {}\n", counted(listed.size(), "wait"),
               format_duration(period), site.name, store.folder().string());
  }
}

int run_waits(const Arguments& arguments) {
  const store::Store store = chosen_store(arguments);
  const auto period = arguments.parsed("since", parse_duration);
  if (arguments.has("import"))
    import_histories(store, sites_to_ask(arguments, store), period.value_or(plan::kUsualHistory));
  if (arguments.has("estimate")) return print_estimates(arguments, sites_to_ask(arguments, store));
  for (const auto& option : kJobShapeOptions) {
    if (arguments.has(option))
      throw BadInput(fmt::format("trawl: --{} describes a job for --estimate", option));
  }

  const bool is_of_one_sweep = arguments.first() && !arguments.has("import");
  const store::Database database =
      is_of_one_sweep ? open_sweep(arguments, arguments.first()).database : store.open_database();
  store::Waits waits =
      is_of_one_sweep
          ? store::load_own_waits(database, store::find_sweep(database, arguments.first()), wall_time())
          : analysis::known_waits(database, store.folder());
  Strings clusters;
  for (const auto& cluster :
       arguments.has("cluster") ? chosen_sites(arguments) : std::vector<spec::Cluster>{})
    clusters.push_back(cluster.site.name);
  const double since = period ? wall_time() - *period : 0;
  std::erase_if(waits, [&](const store::Wait& wait) {
    return wait.eligible < since || (!clusters.empty() && !is_one_of(wait.cluster, clusters));
  });
  print_result(arguments.has("json"), analysis::summarise_waits(waits), output::describe_past_waits);
  return kSuccess;
}

int run_refresh_waits(const Arguments& arguments) {
  control::refresh_history(chosen_store(arguments).own_sweep(arguments.positional()[0]),
                           arguments.positional()[1]);
  return kSuccess;
}

}  // namespace

CommandSpec refresh_waits_command() {
  return {"refresh-waits",
          "SWEEP_ID CLUSTER",
          nullptr,
          "What trawl runs to import a cluster's history by itself.",
          {},
          run_refresh_waits};
}

CommandSpec waits_command() {
  return {
      "waits",
      "[SWEEP]",
      "print queue waits by cluster, GPU type, size and walltime",
      "Prints how long jobs waited, from being eligible to starting, over the whole store or for one\n"
      "sweep. A job that never started counts for as long as it was seen to wait. --import and --estimate\n"
      "ask the sweep's clusters, or those named.",
      {{"import", nullptr, "first add the scheduler's history of everyone's jobs; no names are kept"},
       {"since", "TIME", "only the jobs of that last stretch, such as 30d; --import takes 14d by default"},
       {"cluster", "SITE", "only this site (repeatable)"},
       {"estimate", nullptr, "ask the scheduler when a job would start; nothing is submitted"},
       {"gpu", "TYPE", "the job's GPU type, or cpu (repeatable); by default each"},
       {"gpus-per-node", "N", "its GPUs on each node"},
       {"nodes", "N", "its nodes"},
       {"cpus", "N", "its CPUs for each GPU"},
       {"mem", "SIZE", "its memory for each GPU"},
       {"time", "TIME", "its walltime; by default a day"},
       kJsonOption},
      run_waits};
}

}  // namespace trawl::cli
