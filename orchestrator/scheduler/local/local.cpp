
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "common/error.h"
#include "common/os/processes.h"
#include "orchestrator/scheduler/discover.h"
#include "orchestrator/scheduler/scheduler.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/site/this_machine.h"

namespace trawl::scheduler {
namespace {

fs::path process_file(const Job& job) { return job.folder.path() / "process.json"; }

// Runs in the new process. It signs in by itself, so it can be found even if the controller dies just now.
void sign_in(const Job& job) {
  try {
    if (create_once(process_file(job), dump(Json(ProcessIdentity::current())))) return;
  } catch (const std::exception& error) {
    fmt::print(stderr, "trawl: {}\n", error.what());
  }
  ::_exit(1);
}

std::string describe_workstation() {
  std::string text = fmt::format("scheduler: local\nresources: {{cpus: {}}}\n", allowed_cpus().size());
  const auto gpus = spec::detect_gpus();
  text += gpus.empty() ? "gpus: {}\n" : "gpus:\n";
  for (const auto& gpu : gpus)
    text += fmt::format("  {}: {{device: {}}}\n", yaml_text(gpu.name), yaml_text(gpu.device));
  return text;
}

class Local : public Scheduler {
 public:
  Local(const spec::Site& site, Environment environment)
      : host_(site.host), environment_(std::move(environment)) {}

  void describe(JobOrder& order) const override { order.shares_machine = true; }

  Submission submit(const Job& job, const StartAfter& /*after*/) override {
    try {
      require_same_host();
      const File log(job.folder.job_log(), O_WRONLY | O_CREAT | O_APPEND);
      const Command command{
          {"bash", job.folder.script()}, environment_, job.folder.path(), [&] { sign_in(job); }};
      return {Submission::Result::kAccepted, std::to_string(children_.emplace_back(command, log, log).pid())};
    } catch (const Failure& failure) {
      return {.result = Submission::Result::kDeferred, .message = failure.what()};
    }
  }

  Poll poll(const std::vector<Job>& jobs) override {
    require_same_host();
    std::erase_if(children_, [](Child& child) { return child.wait_for(0).has_value(); });
    Poll poll;
    for (const Job& job : jobs) {
      if (!fs::exists(process_file(job))) continue;
      const ProcessIdentity process = Json::parse(read_file(process_file(job)));
      // Nothing records how such a job ended but its own journal, so one that has ended is not listed.
      if (!process.is_alive()) continue;
      store::AttemptObserved attempt{.state = store::JobState::kRunning, .node = host_};
      if (!job.state.runner_started)
        attempt = {.state = store::JobState::kQueued, .reason = "local jobs take turns on this machine"};
      poll.statuses.push_back({.name = job.name(), .id = std::to_string(process.pid), .attempts = {attempt}});
    }
    return poll;
  }

  void cancel(const std::vector<JobStatus>& statuses) override {
    for (const JobStatus& status : statuses) ::kill(-std::stoi(status.id), SIGTERM);
  }

  Submission try_script(const fs::path& script) override {
    const CommandResult parsed = run_command({{"bash", "-n", script}}, kCommandTimeLimit);
    if (parsed.succeeded()) return {Submission::Result::kAccepted};
    return {.result = Submission::Result::kRejected, .message = parsed.error_message()};
  }

  double estimate_wait(const fs::path& /*script*/, double /*time_limit*/) override {
    throw Failure("there is no queue to ask");
  }
  store::Waits past_waits(double /*since*/, double /*time_limit*/) override {
    throw Failure("there is no queue to ask");
  }

 private:
  void require_same_host() const {
    if (host_name() != host_)
      throw Failure(fmt::format("the sweep runs on {}; resume or cancel it there", host_));
  }

  std::string host_;
  Environment environment_;
  std::vector<Child> children_;
};

}  // namespace

const Traits& local_traits() {
  static const Traits traits{.name = kLocal,
                             .title = "this machine",
                             .submit_program = "bash",
                             .connect = connect<Local>,
                             .describe_site = describe_workstation};
  return traits;
}

}  // namespace trawl::scheduler
