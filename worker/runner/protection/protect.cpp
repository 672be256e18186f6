#include "worker/runner/protection/protect.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "common/error.h"
#include "common/os/processes.h"
#include "common/protocol.h"
#include "worker/runner/protection/command_process.h"
#include "worker/runner/protection/landlock.h"
#include "worker/runner/protection/tracer.h"

namespace trawl::protection {
namespace {

// They travel on a command line, so none of them may be a secret.
const Strings kRestoredVariables = {protocol::kVersionVariable,
                                    protocol::kParamsVariable,
                                    protocol::kModeVariable,
                                    protocol::kGpuVariable,
                                    protocol::kCpusVariable,
                                    protocol::kEventsVariable,
                                    protocol::kStopVariable,
                                    protocol::kDataDirVariable,
                                    protocol::kTrialDirVariable,
                                    protocol::kSharedDirVariable,
                                    protocol::kProfileVariable,
                                    protocol::kReporterVariable,
                                    "PYTHONUNBUFFERED",
                                    "WANDB_MODE",
                                    protocol::kScriptNotesVariable};

// On another node than the trial's first, a launcher's tasks make their own scratch folder, and the last
// removes it.
class VisitingScratch {
 public:
  explicit VisitingScratch(const std::string& wanted) : path_("/tmp/.trawl-" + digest_of(wanted)) {
    fs::create_directory(path_);
    fs::permissions(path_, fs::perms::owner_all);
    ::flock(in_use_.emplace(path_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW).descriptor(), LOCK_SH);
  }
  VisitingScratch(const VisitingScratch&) = delete;
  VisitingScratch& operator=(const VisitingScratch&) = delete;
  ~VisitingScratch() {
    std::error_code left_behind;
    if (::flock(in_use_->descriptor(), LOCK_EX | LOCK_NB) == 0) fs::remove_all(path_, left_behind);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  std::optional<File> in_use_;
};

ExitStatus run_with_best_protection(const Strings& command, Policy policy) {
  if (fs::exists(fs::path(policy.task_list).parent_path())) {
    std::string line = dump(Json(ProcessIdentity::current())) + "\n";
    File(policy.task_list, O_WRONLY | O_CREAT | O_APPEND).write(line);
  }
  if (policy.is_kept && fs::create_directories(policy.scratch))
    fs::permissions(fs::path(policy.scratch).parent_path(), fs::perms::owner_all);
  std::optional<VisitingScratch> visiting;
  if (!fs::exists(policy.scratch)) {
    policy.scratch = visiting.emplace(policy.scratch).path();
    policy.own_folders.push_back(policy.scratch);
  }
  policy = for_this_node(std::move(policy));
  if (can_trace()) return run_traced(command, policy);
  if (has_landlock()) return run_under_landlock(command, policy);
  throw Failure(fmt::format(
      "the trial was not run, because {} allows neither ptrace nor Landlock. Without one of them, a trial "
      "could change your files. To accept that risk, set 'protect: false' under workload.reporter",
      host_name()));
}

}  // namespace

Command protected_command(Command command, Policy policy, const Strings& own_folders) {
  program_of(command);
  if (policy.is_kept) {
    policy.own_folders.push_back(policy.scratch);
  } else {
    policy.scratch = fs::path(own_folders.at(0)) / "protection";
  }
  fs::create_directories(policy.scratch);
  std::ranges::copy(own_folders, std::back_inserter(policy.own_folders));
  policy.caches = library_caches(command.environment);
  for (const auto& [name, value] : command.environment) {
    if (is_one_of(name, kRestoredVariables)) policy.variables[name] = value;
  }
  const Strings words = protecting_words(policy);
  command.arguments.insert(command.arguments.begin(), words.begin(), words.end());
  return command;
}

void run_protected(const std::string& policy, const Strings& command) {
  // mpiexec starts some of its ranks itself.
  if (is_traced()) become_program(command);
  end_like(run_with_best_protection(command, Json::parse(policy)));
}

}  // namespace trawl::protection
