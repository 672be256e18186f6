#include "orchestrator/control/doctor.h"

#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/string/erase.hpp>
#include <set>

#include "common/os/paths.h"
#include "common/protocol.h"
#include "common/text/placeholders.h"
#include "orchestrator/control/builtin_worker.h"
#include "orchestrator/http/libcurl.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/job_setup.h"
#include "orchestrator/scheduler/scheduler.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/spec/sweep/ranks.h"
#include "orchestrator/spec/sweep/workload_reader.h"

namespace trawl::control {
namespace {

using Problem = std::optional<std::string>;

const std::string kJobName = "trawl-doctor";
// A job that is a login shell has no more of the user's variables than these.
const Strings kLoginVariables = {"HOME", "USER", "LOGNAME", "SHELL", "LANG"};

class Doctor {
 public:
  Doctor(const store::Store& store, const spec::Sweep& sweep, const spec::Cluster& cluster)
      : store_(store),
        sweep_(sweep),
        cluster_(cluster),
        site_(cluster.site),
        scheduler_(scheduler::make_scheduler(sweep, site_)) {}

  std::vector<Check> examine() {
    check_store();
    const bool can_submit = check("submitting from here", "", [&]() -> Problem {
      scheduler::check_can_submit(site_, store_.folder());
      return std::nullopt;
    });
    if (can_submit && !site_.is_local()) check_requests();
    check_programs();
    for (const auto& [name, path] : site_.datasets) {
      check("data set " + name, "correct 'datasets' in the site file, or ask for access",
            [typed = path] { return unreadable(TypedPath(typed).expand()); });
    }
    check_workload_paths();
    return checks_;
  }

 private:
  bool check(const std::string& what, const std::string& remedy, const std::function<Problem()>& probe) {
    Problem problem;
    try {
      problem = probe();
    } catch (const std::runtime_error& error) {
      problem = error.what();
    }
    checks_.push_back({site_.name, what, !problem, problem.value_or(""), problem ? remedy : ""});
    return !problem;
  }

  static Problem unreadable(const fs::path& path) {
    return ::access(path.c_str(), R_OK) == 0 ? std::nullopt
                                             : Problem(fmt::format("cannot read {}", path.string()));
  }

  void check_store() {
    fs::path folder = store_.folder();
    while (!fs::exists(folder)) folder = folder.parent_path();
    const bool works = check("the store", "choose another with --store", [&] {
      create_once(beside_store_.emplace(folder).path() / "test", "test");
      return Problem();
    });
    // A head node may export its own disk, so this is no proof.
    if (works && !site_.is_local() && is_local_file_system(folder))
      checks_.back().note = "it is on a disk of this machine, and compute nodes must be able to see it";
  }

  scheduler::Submission try_job(const spec::Cluster& cluster, const store::JobPlanned& job) const {
    const JobFolder folder(beside_store_ ? beside_store_->path() : scratch_.path());
    write_file(folder.script(), scheduler::render_job_script(sweep_, cluster, job, folder, "true"));
    return scheduler_->try_script(folder.script());
  }

  static bool is_out_of_reach(const std::string& refusal) {
    return contains(lower_case(refusal), "contact") || contains(lower_case(refusal), "connect");
  }

  std::string remedy_for(const std::string& refusal) const {
    const std::string said = lower_case(refusal);

    if (is_out_of_reach(refusal)) return "the scheduler is down or out of reach; try again later";
    if (contains(said, "/home")) return "choose a store outside /home with --store";
    for (const auto& [word, remedy] : site_.traits().remedies) {
      if (contains(boost::erase_all_copy(said, "accounting"), word)) return remedy;
    }
    return "compare the site file with what 'trawl site discover' writes";
  }

  bool check_request(const std::string& what, const spec::Cluster& cluster, const std::string& gpu,
                     const Resources& needs = {}, const std::string& remedy = "") {
    std::string note;
    const bool works = check(what, remedy, [&]() -> Problem {
      using Result = scheduler::Submission::Result;
      const auto answer = try_job(cluster, scheduler::smallest_job(cluster.site, gpu, kJobName, needs));
      if (answer.result == Result::kAccepted) return std::nullopt;
      if (!answer.queue_is_full) return answer.message;
      note = "it could not be checked just now: " + answer.message;
      return std::nullopt;
    });
    checks_.back().note = note;
    if (!works && remedy.empty()) checks_.back().remedy = remedy_for(checks_.back().problem);
    return works;
  }

  // False if there is no point in trying more.
  bool check_gpu_types() {
    const std::size_t plainest = checks_.size();
    if (!check_request("a job with no GPU", cluster_, protocol::kNoGpu) &&
        is_out_of_reach(checks_.back().problem))
      return false;
    for (const auto& gpu : spec::named_gpus(site_, {spec::kAllGpus})) {
      if (gpu == protocol::kNoGpu) continue;
      if (check_request("a job with " + gpu, cluster_, gpu)) {
        if (!checks_[plainest].ok)
          checks_[plainest].remedy =
              "jobs with a GPU are accepted, so set 'cpu_account' to an account that has CPUs, or 'cpu_on' "
              "to a GPU type";
      } else if (checks_.back().problem == checks_[plainest].problem) {
        checks_.pop_back();
      }
    }
    return checks_[plainest].ok;
  }

  void check_requests() {
    if (!site_.needs_account.empty() && site_.account.empty()) {
      check("the account",
            fmt::format("write a site file with 'extends: {}' and 'account: {}'", site_.name,
                        site_.needs_account),
            [] { return "there is none"; });
      return;
    }
    if (!check_gpu_types()) return;
    check_stage_sizes();
    if (!site_.partition.empty()) return;
    for (const spec::Partition& rule : site_.partitions) {
      if (rule.name.empty()) continue;
      spec::Cluster pinned = cluster_;
      pinned.site.partitions = {rule};
      const int nodes = rule.min_nodes.value_or(1);
      const int gpus_per_node = (rule.min_gpus.value_or(0) + nodes - 1) / nodes;
      const std::string any =
          gpus_per_node > 0 && !site_.gpus.empty() ? site_.gpus[0].name : protocol::kNoGpu;
      check_request("partition " + rule.name, pinned, rule.gpus.empty() ? any : rule.gpus[0],
                    {.nodes = nodes, .gpus_per_node = gpus_per_node});
    }
  }

  void check_stage_sizes() {
    std::set<std::string> tried;
    for (const spec::Stage& stage : sweep_.stages) {
      for (const auto& gpu :
           spec::named_gpus(site_, stage.gpus.empty() ? Strings{protocol::kNoGpu} : stage.gpus)) {
        const Resources needs = spec::largest_needs(cluster_, stage, gpu);
        if (spec::too_many_gpus(site_, gpu, needs)) continue;
        const std::string what =
            fmt::format("{} with {}", gpu,
                        describe_settings(stated_settings({needs.cpus, needs.mem, std::nullopt, needs.nodes,
                                                           needs.gpus_per_node, needs.ranks_per_node})));
        if (!tried.insert(what).second) continue;
        check_request(what, cluster_, gpu, needs,
                      fmt::format("lower the resources of stage '{}'", stage.name));
      }
    }
  }

  // As a job would, but on this machine.
  Problem after_setup(const std::string& line) const {
    const std::string& cwd = cluster_.workload.cwd;
    // The runner goes there again for the workload's own lines. With no sweep, it is where trawl is run.
    const std::string script =
        spec::checked_lines(scheduler::setup_lines(sweep_, cluster_)) +
        (cwd.empty() ? "" : fmt::format("cd {} 2>/dev/null\n", spec::shell_quote(cwd))) + line;
    Command shell{
        {"bash", "-c", script}, current_environment(), cwd.empty() ? fs::current_path() : scratch_.path()};
    if (site_.traits().starts_login_shell) {
      std::erase_if(shell.environment,
                    [](const auto& variable) { return !is_one_of(variable.first, kLoginVariables); });
      shell.arguments = {"bash", "-l", "-c",
                         spec::checked_lines(scheduler::search_path_lines(sweep_, cluster_)) + script};
    }
    const CommandResult result = run_command(shell, scheduler::kCommandTimeLimit);
    return result.succeeded() ? std::nullopt : Problem(result.error_message());
  }

  // `where` tells apart the same program after different set-up lines.
  void check_program(const Strings& command, const std::string& setup = "", const std::string& where = "") {
    if (command.empty() || command[0].empty() || command[0] == launcher::kNone ||
        !placeholders_in(command[0]).empty())
      return;
    check("program " + command[0] + where, "load it in the site's 'setup', or give its path", [&] {
      return after_setup(setup + fmt::format("command -v {} || {{ echo it is not on the PATH >&2; false; }}",
                                             spec::shell_quote(command[0])));
    });
  }

  void check_own_setup(const Variant& variant) {
    const spec::Workload& workload = cluster_.workload;
    const std::string setup = workload.launch.setup + variant.setup;
    const std::string where =
        variant.parameter.empty() ? "" : fmt::format(" for {}={}", variant.parameter, variant.value);
    if (!setup.empty() && !check("the workload's setup lines" + where, "correct 'setup' in the sweep",
                                 [&] { return after_setup(setup + "true"); }))
      return;
    check_program(variant.command.empty() ? workload.command : variant.command, setup, where);
    const auto site = spec::rank_rules(sweep_, cluster_, "");
    if (!site) return;
    const std::string& own = variant.launcher.empty() ? workload.launch.launcher : variant.launcher;
    check_program({own.empty() ? site->launcher : own}, setup, where);
  }

  void check_programs() {
    if (!site_.setup.empty() &&
        !check("the setup lines", "correct 'setup' in the site file", [&] { return after_setup("true"); }))
      return;
    const spec::Workload& workload = cluster_.workload;
    if (workload.launch.variants.empty()) check_own_setup({});
    for (const Variant& variant : workload.launch.variants) check_own_setup(variant);
    check_program(workload.staging.prepare);
    if (!sweep_.notify.empty()) {
      check("libcurl", "or leave 'notify' out of the sweep", [] {
        http::libcurl();
        return Problem();
      });
    }
    if (workload.builtin.is_null()) return;
    check("trawl-worker", "build it for this cluster with 'trawl build-worker --cluster SITE'",
          [&] { return after_setup(spec::shell_quote(find_worker(site_, store_).string()) + " --version"); });
  }

  void check_workload_paths() {
    const spec::Workload& workload = cluster_.workload;
    Strings paths = workload.staging.sources;
    if (!workload.cwd.empty()) paths.push_back(workload.cwd);
    // Set-up lines may unpack the code.
    if (const auto script = spec::python_script(workload); script && workload.launch.setup.empty())
      paths.push_back(*script);
    if (!workload.launch.mpitrace.empty()) paths.push_back(workload.launch.mpitrace);
    const Json::json_pointer dataset("/dataset/path");
    if (!workload.staging.is_wanted() && workload.builtin.contains(dataset))
      paths.push_back(workload.builtin[dataset]);
    for (const auto& path : paths)
      check("path " + path, "correct it in the workload, for this cluster", [&] { return unreadable(path); });
  }

  const store::Store& store_;
  const spec::Sweep& sweep_;
  const spec::Cluster& cluster_;
  const spec::Site& site_;
  std::unique_ptr<scheduler::Scheduler> scheduler_;
  TemporaryFolder scratch_;
  // Sites have rules about where a job is submitted from.
  std::optional<TemporaryFolder> beside_store_;
  std::vector<Check> checks_;
};

}  // namespace

std::vector<Check> examine_cluster(const store::Store& store, const spec::Sweep& sweep,
                                   const spec::Cluster& cluster) {
  spec::Sweep from_here = sweep;
  from_here.search_paths = scheduler::current_search_paths();
  return Doctor(store, from_here, cluster).examine();
}

}  // namespace trawl::control
