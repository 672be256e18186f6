
#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <set>

#include <boost/regex.hpp>
#include "common/error.h"
#include "common/os/clock.h"
#include "common/text/units.h"
#include "orchestrator/scheduler/discover.h"
#include "orchestrator/scheduler/slurm/slurm_output.h"
#include "orchestrator/scheduler/slurm/slurm_script.h"
#include "orchestrator/scheduler/slurm/slurm_site.h"
#include "orchestrator/scheduler/traits/traits.h"

namespace trawl::scheduler {
namespace {

// Linux refuses an argument over 128 KiB. With more names than fit, all of the user's jobs are asked for.
constexpr std::size_t kLongestNameList = 64 * 1024;

// Slurm's commands take options from the environment. Those of an enclosing job, or a user's favourite output
// format, would change the new job or hide it; only what finds the cluster, pays for the job or configures
// MPI is kept.
Environment without_stray_options(Environment environment, const spec::Site& site) {
  Strings kept = {"SLURM_CONF",         "SLURM_CONF_SERVER", "SLURM_JWT",
                  "SBATCH_RESERVATION", "SLURM_MPI_TYPE",    "SLURM_SACK_SOCKET"};
  if (site.account.empty()) kept.insert(kept.end(), {"SBATCH_ACCOUNT", "SLURM_ACCOUNT"});
  if (site.qos.empty() && site.partitions.empty()) kept.emplace_back("SBATCH_QOS");
  if (site.partition.empty() && site.partitions.empty() &&
      std::ranges::all_of(site.gpus, [](const auto& gpu) { return gpu.partition.empty(); })) {
    kept.emplace_back("SBATCH_PARTITION");
  }
  const Strings prefixes = {"SLURM_",
                            "SLURMD_",
                            "SBATCH_",
                            "SRUN_",
                            "SALLOC_",
                            "SQUEUE_",
                            "SACCT_",
                            "SCANCEL_",
                            "PMI_",
                            "PMIX_",
                            "CUDA_VISIBLE_DEVICES",
                            "ROCR_VISIBLE_DEVICES",
                            "GPU_DEVICE_ORDINAL"};
  std::erase_if(environment, [&](const auto& variable) {
    return !is_one_of(variable.first, kept) && !variable.first.starts_with("PMIX_MCA_") &&
           std::ranges::any_of(prefixes,
                               [&](const std::string& prefix) { return variable.first.starts_with(prefix); });
  });
  for (const auto& [name, value] : site.scheduler_env) environment[name] = value;
  return environment;
}

bool lacks_history(const Job& job, const std::map<std::string, int>& attempts_in_queue) {
  const auto present = attempts_in_queue.find(job.name());
  if (present == attempts_in_queue.end()) return true;
  const int current = present->second;
  return std::ranges::count_if(job.state.observed, [&](const auto& attempt) {
           return attempt.attempt < current && attempt.ended;
         }) < current - 1;
}

bool slurm_answers() {
  // A controller that is configured but down still marks a login node.
  const CommandResult ping = run_command({{"scontrol", "ping"}}, kPingTimeLimit);
  return ping.succeeded() || ping.timed_out || contains(ping.output, "Slurmctld");
}

// A site may hide these.
std::string shown(const char* what) {
  return run_command({{"scontrol", "--oneliner", "show", what}}, kCommandTimeLimit).output;
}

std::string slurm_cluster_name() {
  const std::string configuration = shown("config");
  boost::smatch found;
  return boost::regex_search(configuration, found, boost::regex(R"(\bClusterName\s*= ?([\w.-]+))"))
             ? found.str(1)
             : "";
}

std::string discover_slurm() {
  return describe_slurm_site(output_of({"sinfo", "--noheader", "--Node", "--format=%P|%a|%l|%c|%m|%G"})) +
         describe_slurm_prices(shown("partition"), shown("config"));
}

// Slurm expands %j and the like anywhere in the path. Releases disagree on what becomes of a backslash.
std::optional<std::string> escape_file_pattern(const std::string& path) {
  return contains(path, "\\") ? std::nullopt : std::optional(boost::replace_all_copy(path, "%", "%%"));
}

class Slurm : public Scheduler {
 public:
  Slurm(const spec::Site& site, const Environment& environment)
      : site_(site), environment_(without_stray_options(environment, site)) {}

  void describe(JobOrder& order) const override {
    order.id_variable = slurm_traits().id_variable;
    order.restarts_variable = "SLURM_RESTART_COUNT";
  }

  Submission submit(const Job& job, const StartAfter& after) override {
    // The name is how a job is found again, so it does not depend on the template.
    Strings arguments = {"sbatch", "--parsable", "--job-name=" + job.name()};
    if (!after.jobs.empty()) arguments.push_back("--dependency=afterany:" + join(after.jobs, "?afterany:"));
    if (after.delay > 0) arguments.push_back(fmt::format("--begin=now+{:.0f}", after.delay));
    arguments.push_back(job.folder.script().filename());
    return read_sbatch(
        run_command({arguments, submitting_from(job.folder.path()), job.folder.path()}, kCommandTimeLimit));
  }

  Poll poll(const std::vector<Job>& jobs) override {
    std::map<std::string, std::vector<Job>> by_cluster;
    for (const Job& job : jobs)
      by_cluster[job.state.scheduler_cluster.empty() ? site_.slurm_cluster : job.state.scheduler_cluster]
          .push_back(job);
    Poll poll;
    for (const auto& [cluster, its_jobs] : by_cluster) {
      for (JobStatus& status : poll_cluster(cluster, its_jobs, poll.notices)) {
        status.cluster = cluster;
        poll.statuses.push_back(std::move(status));
      }
    }
    return poll;
  }

  void cancel(const std::vector<JobStatus>& statuses) override {
    std::map<std::string, Strings> ids;
    for (const JobStatus& status : statuses) ids[status.cluster].push_back(status.id);
    for (const auto& [cluster, its_ids] : ids) ask("scancel", cluster, its_ids);
  }

  Submission try_script(const fs::path& script) override {
    // From its folder, as a real job is, since sites have rules about that.
    const CommandResult answer = run_command(
        {{"sbatch", "--test-only", script}, submitting_from(script.parent_path()), script.parent_path()},
        kCommandTimeLimit);
    return answer.succeeded() ? Submission{Submission::Result::kAccepted} : read_sbatch(answer);
  }

  double estimate_wait(const fs::path& script, double time_limit) override {
    const CommandResult answer = ask("sbatch", "", {"--test-only", script}, time_limit);
    const auto start = read_start_estimate(answer.errors + answer.output);
    if (!start) throw Failure(answer.succeeded() ? "sbatch gave no start time" : answer.error_message());
    return std::max(0.0, *start - std::floor(wall_time()));
  }

  store::Waits past_waits(double since, double time_limit) override {
    const CommandResult history =
        ask("sacct", site_.slurm_cluster,
            {"--noheader", "--parsable2", "--allocations", "--duplicates", "--allusers",
             fmt::format("--starttime=now-{:.0f}", wall_time() - since),
             fmt::format("--format={}", kHistoryFormat)},
            time_limit);
    if (!history.succeeded()) throw Failure("sacct: " + history.error_message());
    return read_slurm_history(history.output, site_, {since, wall_time()});
  }

 private:
  Environment submitting_from(const fs::path& folder) const {
    Environment environment = environment_;
    environment["PWD"] = folder;
    return environment;
  }

  CommandResult ask(const std::string& program, const std::string& cluster, Strings arguments,
                    double time_limit = kCommandTimeLimit) const {
    if (!cluster.empty()) arguments.insert(arguments.begin(), "--clusters=" + cluster);
    arguments.insert(arguments.begin(), program);
    Command command{arguments, environment_};
    command.environment["SLURM_TIME_FORMAT"] = "%s";
    return run_command(command, time_limit);
  }

  // By name, which also finds a job whose id never reached us, and is no error when the job is gone.
  std::vector<JobStatus> poll_cluster(const std::string& cluster, const std::vector<Job>& jobs,
                                      Strings& notices) {
    std::set<std::string> names;
    double earliest = wall_time();
    for (const Job& job : jobs) {
      names.insert(job.name());
      earliest = std::min(earliest, job.state.submission_time);
    }
    const std::string name_list = join({names.begin(), names.end()}, ",");
    const auto ask_about_them = [&](const std::string& program, Strings arguments) {
      arguments.push_back(fmt::format("--user={}", ::getuid()));
      if (name_list.size() <= kLongestNameList) arguments.push_back("--name=" + name_list);
      return ask(program, cluster, arguments);
    };
    const auto only_them = [&](std::vector<JobStatus> statuses) {
      std::erase_if(statuses, [&](const JobStatus& status) { return !names.contains(status.name); });
      return statuses;
    };

    const CommandResult queue = ask_about_them(
        "squeue", {"--noheader", "--all", "--states=all", fmt::format("--Format={}", kSqueueFormat)});
    if (!queue.succeeded()) throw Failure("squeue: " + queue.error_message());
    std::vector<JobStatus> statuses = only_them(read_squeue(queue.output));
    std::map<std::string, int> attempts;
    for (const JobStatus& status : statuses) attempts.emplace(status.name, status.attempts.back().attempt);
    if (!has_accounting_ ||
        std::ranges::none_of(jobs, [&](const Job& job) { return lacks_history(job, attempts); }))
      return statuses;

    const CommandResult accounting =
        ask_about_them("sacct", {"--noheader", "--parsable2", "--allocations", "--duplicates",
                                 fmt::format("--starttime=now-{:.0f}", wall_time() - earliest + kDay),
                                 fmt::format("--format={}", kSacctFormat)});
    if (accounting.succeeded()) {
      merge_accounting(statuses, only_them(read_sacct(accounting.output)));
    } else {
      has_accounting_ = !contains(accounting.errors + accounting.output, "storage is disabled");
      notices.push_back(
          fmt::format("Slurm's accounting {}, so some waits and outcomes come from the jobs' own records",
                      has_accounting_ ? "did not always answer" : "is off"));
    }
    return statuses;
  }

  spec::Site site_;
  Environment environment_;
  bool has_accounting_ = true;
};

}  // namespace

const Traits& slurm_traits() {
  static const Traits traits{
      .name = "slurm",
      .title = "Slurm",
      .submit_program = "sbatch",
      .directive = "#SBATCH",
      .naming_options = R"(--job-name|--output|--open-mode|-J\s|-o\s)",
      .walltime_unit = kMinute,
      .node_launcher = launcher::kSrun,
      .cluster_variables = {"SLURM_CONF"},
      .id_variable = "SLURM_JOB_ID",
      .id_in_cgroup = R"(/[^/\s]*slurm\S*/job_(\d+))",
      .cluster_name_variable = "SLURM_CLUSTER_NAME",
      .script_endings = {".sbatch", ".slurm"},
      .remedies = {{"account",
                    "set 'account' to one that 'sacctmgr show assoc user=$USER format=account' lists"},
                   {"partition", "name one that 'sinfo' lists"},
                   {"qos", "set 'qos' to one that 'sacctmgr show assoc user=$USER format=qos' lists"}},
      .estimates_starts = true,
      .connect = connect<Slurm>,
      .answers = slurm_answers,
      .cluster_name = slurm_cluster_name,
      .describe_site = discover_slurm,
      .escape_log_path = escape_file_pattern,
      .is_own_limit = is_own_slurm_limit,
      .script = &slurm_script_syntax(),
      .how_to_share =
          "Ask with --ntasks={0} --ntasks-per-gpu={0} --cpus-per-task={1} in place of your lines for tasks, "
          "CPUs and --gpus-per-task. Then srun starts them all, and $SLURM_PROCID can choose each one's "
          "seed."};
  return traits;
}

}  // namespace trawl::scheduler
