
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "common/error.h"
#include "common/os/clock.h"
#include "orchestrator/scheduler/discover.h"
#include "orchestrator/scheduler/pbs/pbs_output.h"
#include "orchestrator/scheduler/pbs/pbs_script.h"
#include "orchestrator/scheduler/pbs/pbs_site.h"
#include "orchestrator/scheduler/traits/traits.h"

namespace trawl::scheduler {
namespace {

// qstat exits with an error when any id is not, or no longer, in the queue, and lists the others.
bool only_misses_jobs(const CommandResult& result) {
  const Strings errors = lines_of(result.errors);
  return !result.timed_out && !errors.empty() && std::ranges::all_of(errors, [](const std::string& line) {
    return contains(line, "Unknown Job Id") || contains(line, "Job has finished");
  });
}

// In the user's time zone, as qsub reads it.
std::string qsub_time(double time) {
  const auto seconds = static_cast<std::time_t>(time);
  std::tm local{};
  return fmt::format("{:%Y%m%d%H%M.%S}", *::localtime_r(&seconds, &local));
}

bool pbs_answers() {
  const CommandResult servers = run_command({{"qstat", "-B"}}, kPingTimeLimit);
  return servers.succeeded() || servers.timed_out;
}

std::string pbs_server_name() {
  const auto servers = read_pbs_listing(output_of({"qstat", "-B", "-f", "-F", "json"}));
  return servers.empty() ? "" : servers.begin()->first;
}

std::string discover_pbs() {
  auto servers = read_pbs_listing(output_of({"qstat", "-B", "-f", "-F", "json"}));
  return describe_pbs_site(output_of({"pbsnodes", "-a", "-F", "json"}),
                           output_of({"qstat", "-Q", "-f", "-F", "json"}),
                           servers.empty() ? "" : servers.begin()->second["default_queue"]);
}

class Pbs : public Scheduler {
 public:
  Pbs(const spec::Site& site, Environment environment) : site_(site), environment_(std::move(environment)) {
    // This would make qsub pass over the script's directives.
    environment_.erase("PBS_DPREFIX");
    for (const auto& [name, value] : site.scheduler_env) environment_[name] = value;
  }

  void describe(JobOrder& order) const override { order.id_variable = pbs_traits().id_variable; }

  Submission submit(const Job& job, const StartAfter& after) override {
    Strings arguments = {"qsub", "-N", job.name()};
    if (!after.jobs.empty())
      arguments.insert(arguments.end(), {"-W", "depend=afterany:" + join(after.jobs, ":")});
    if (after.delay > 0) {
      arguments.insert(arguments.end(), {"-a", qsub_time(wall_time() + after.delay)});
    }
    arguments.push_back(job.folder.script());
    // qsub copies its folder's path into the job's attributes, where many characters break it.
    return read_qsub(run_command({arguments, environment_}, kCommandTimeLimit));
  }

  Poll poll(const std::vector<Job>& jobs) override {
    Poll poll;
    Strings ids;
    for (const Job& job : jobs) {
      if (job.state.submission != store::SubmissionState::kAccepted)
        std::ranges::move(find_by_name(job.name(), poll), std::back_inserter(ids));
      for (const auto& id : {job.state.scheduler_id, job.state.claimed_by}) {
        if (!id.empty() && !is_one_of(id, ids)) ids.push_back(id);
      }
    }
    if (ids.empty()) return poll;
    Strings arguments = {"-f", "-F", "json"};
    arguments.insert(arguments.end(), ids.begin(), ids.end());
    const CommandResult listing = ask_with_history("qstat", arguments, poll);
    if (!listing.succeeded() && !only_misses_jobs(listing))
      throw Failure("qstat: " + listing.error_message());
    poll.statuses = read_qstat(listing.output);
    for (JobStatus& status : poll.statuses) {
      const auto full =
          std::ranges::find_if(ids, [&](const std::string& id) { return is_same_pbs_job(id, status.id); });
      if (full != ids.end()) status.id = *full;
      const auto job = std::ranges::find(jobs, status.name, &Job::name);
      if (job != jobs.end()) number_pbs_attempt(status.attempts.back(), job->state.runner_starts);
    }
    return poll;
  }

  void cancel(const std::vector<JobStatus>& statuses) override {
    Strings arguments = {"qdel"};
    std::ranges::transform(statuses, std::back_inserter(arguments), &JobStatus::id);
    run_command({arguments, environment_}, kCommandTimeLimit);
  }

  // PBS has no dry run, so the job goes in held and is deleted.
  Submission try_script(const fs::path& script) override {
    Submission held = read_qsub(run_command({{"qsub", "-h", script}, environment_}, kCommandTimeLimit));
    if (held.result == Submission::Result::kAccepted) cancel({{.id = held.id}});
    return held;
  }

  double estimate_wait(const fs::path& /*script*/, double /*time_limit*/) override {
    throw Failure("PBS estimates the start only of a job that is in its queue");
  }

  store::Waits past_waits(double since, double time_limit) override {
    Poll unused;
    const CommandResult listing = ask_with_history("qstat", {"-f", "-F", "json"}, unused, time_limit);
    if (!listing.succeeded()) throw Failure("qstat: " + listing.error_message());
    // Those that are still in the queue would be the slow ones alone.
    if (!has_history_) throw Failure("PBS keeps no job history here");
    return read_pbs_history(listing.output, site_, {since, wall_time()});
  }

 private:
  // With history off, -x hides even the jobs that are there.
  CommandResult ask_with_history(const std::string& program, const Strings& arguments, Poll& poll,
                                 double time_limit = kCommandTimeLimit) {
    Command command{{program}, environment_};
    if (has_history_) command.arguments.emplace_back("-x");
    command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
    // Times are printed in the reader's zone, with no name.
    command.environment["TZ"] = "UTC";
    command.environment["LC_ALL"] = "C";
    CommandResult result = run_command(command, time_limit);
    if (!has_history_ || !contains(result.errors, "not configured to maintain job history")) return result;
    has_history_ = false;
    poll.notices.emplace_back(
        "PBS keeps no job history, so some waits and outcomes come from the jobs' own records");
    return ask_with_history(program, arguments, poll, time_limit);
  }

  Strings find_by_name(const std::string& name, Poll& poll) {
    const CommandResult found = ask_with_history("qselect", {"-N", name}, poll);
    if (!found.succeeded()) throw Failure("qselect: " + found.error_message());
    return lines_of(found.output);
  }

  spec::Site site_;
  Environment environment_;
  bool has_history_ = true;
};

}  // namespace

const Traits& pbs_traits() {
  static const Traits traits{
      .name = "pbs",
      .title = "PBS",
      .submit_program = "qsub",
      .directive = "#PBS",
      // qsub splits its options again after it has removed the quotes.
      .forbidden = " \t\"'\\#,",
      .forbidden_in_words = "a space, a quote, a backslash, '#' or ','",
      .naming_options = R"(-N\s|-o\s|-j\s)",
      .starts_login_shell = true,
      .cluster_variables = {"PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT"},
      .id_variable = "PBS_JOBID",
      .id_in_cgroup = R"(/pbs[^/\s]*/jobid/([^/\s]+))",
      .script_endings = {".pbs"},
      .remedies = {{"account", "set 'account' to your project"}, {"queue", "name one that 'qstat -Q' lists"}},
      .connect = connect<Pbs>,
      .answers = pbs_answers,
      .cluster_name = pbs_server_name,
      .describe_site = discover_pbs,
      .is_own_limit = is_own_pbs_limit,
      .script = &pbs_script_syntax()};
  return traits;
}

}  // namespace trawl::scheduler
