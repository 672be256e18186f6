#include "worker/runner/protection/landlock.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "worker/runner/protection/command_process.h"
#include "worker/runner/protection/errors.h"
#include "worker/runner/protection/launchers.h"
#include "worker/runner/protection/system_calls.h"

namespace trawl::protection {
namespace {

// From landlock(7), since the headers of the kernels that trawl is built for lack it.
constexpr long kCreateRuleset = 444, kAddRule = 445, kRestrictSelf = 446;
constexpr unsigned kAskVersion = 1, kPathRule = 1;
constexpr std::uint64_t kExecute = 1 << 0, kWriteFile = 1 << 1, kRemoveOrMake = 0x1FF0,
                        kMoveBetweenFolders = 1 << 13, kTruncateFile = 1 << 14;
struct [[gnu::packed]] PathRule {
  std::uint64_t access;
  std::int32_t descriptor;
};

constexpr std::size_t kLongestQuotedLine = 200;

long landlock_version() { return ::syscall(kCreateRuleset, nullptr, 0, kAskVersion); }

class Ruleset {
 public:
  explicit Ruleset(std::uint64_t handled)
      : descriptor_(checked(::syscall(kCreateRuleset, &handled, sizeof handled, 0))) {}

  // What is missing or out of reach needs no rule.
  void allow(const fs::path& path, std::uint64_t access) const {
    std::error_code absent;
    if (!fs::is_directory(path, absent)) access &= kExecute | kWriteFile | kTruncateFile;
    const PathRule rule{access, ::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    ::syscall(kAddRule, descriptor_, kPathRule, &rule, 0);
    ::close(rule.descriptor);
  }

  // Landlock can only allow, so everything beside the way to each barred program is allowed.
  void allow_programs(const fs::path& place, const std::set<std::string>& barred) const {
    const std::string name = place == "/" ? "" : place;
    if (barred.contains(name)) return;
    if (std::ranges::none_of(barred, [&](const auto& program) { return is_within(program, name); }))
      return allow(place, kExecute);
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(place, unreadable)) allow_programs(entry.path(), barred);
  }

  void enforce() const { checked(::syscall(kRestrictSelf, descriptor_, 0)); }

 private:
  long descriptor_;
};

std::set<std::string> barred_programs() {
  std::set<std::string> barred;
  for (const auto& folder : split(environment_variable("PATH").value_or(""), ':')) {
    for (const Strings* names : {&forbidden_programs(), &launcher_programs()}) {
      for (const auto& name : *names) {
        if (const auto program = find_program(name, folder, fs::current_path()))
          barred.insert(fs::canonical(*program));
      }
    }
  }
  return barred;
}

void restrict_this_process(const Policy& policy) {
  const long version = landlock_version();
  const std::uint64_t writing = kWriteFile | kRemoveOrMake | (version >= 2 ? kMoveBetweenFolders : 0) |
                                (version >= 3 ? kTruncateFile : 0);
  const Ruleset rules(writing | kExecute);
  for (const auto& path : policy.writable) rules.allow(path, writing);
  std::error_code no_file;
  rules.allow(fs::canonical("/proc/self/fd/1", no_file), writing);
  rules.allow_programs("/", barred_programs());
  for (const char* name : {"TMPDIR", "TRITON_CACHE_DIR", "MPLCONFIGDIR"})
    ::setenv(name, policy.scratch.c_str(), 1);
  if (!block_calls_that_landlock_misses(version >= 3)) fail_with(errno);
  rules.enforce();
}

// Landlock tells nobody what it refused, but the program has probably said so in the trial's log.
void explain_refusal() {
  const Strings lines = end_of_log();
  const auto refused = std::find_if(lines.rbegin(), lines.rend(), [](const std::string& line) {
    return contains(line, "Permission denied");
  });
  if (refused == lines.rend()) return;
  fmt::print(stderr,
             "trawl: {}. This node lets trawl refuse writes but not divert them, so list that path in "
             "workload.reporter.writable\n",
             cut_to(*refused, kLongestQuotedLine));
}

}  // namespace

bool has_landlock() {
  return landlock_version() > 0 && works_in_child([] { return block_calls_that_landlock_misses(false); });
}

ExitStatus run_under_landlock(Strings command, const Policy& policy) {
  const std::string name = fs::path(command[0]).filename();
  check_command(name, command, current_environment());
  // A launcher can be followed only here, as the command itself. Each of its tasks then restricts itself.
  if (is_launcher(name)) {
    command =
        protect_tasks(name, command, policy, [](const auto& word) { return find_program(word).has_value(); });
  }
  const pid_t child = start_command(command, [&] {
    if (!is_launcher(name)) restrict_this_process(policy);
  });
  int status = 0;
  checked(::waitpid(child, &status, 0));
  if (status != 0) explain_refusal();
  return ExitStatus::from_wait(status);
}

}  // namespace trawl::protection
