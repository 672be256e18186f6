// Starting other programs. Arguments are passed as a list and never through a shell.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>

#include "common/os/files.h"
#include "common/text/text.h"

namespace trawl {

using Environment = std::map<std::string, std::string>;

Environment current_environment();
// As exec takes them, with NAME=value in each.
Environment environment_from(const Strings& variables);
Strings as_variables(const Environment& environment);
bool is_variable_name(std::string_view name);
// Nothing if it is unset or empty.
std::optional<std::string> environment_variable(const std::string& name);

// Looks as a shell would: along `search_path`, or from `folder` if the name has a slash.
std::optional<fs::path> find_program(const std::string& name, const std::string& search_path,
                                     const fs::path& folder);
std::optional<fs::path> find_program(const std::string& name);

struct Command {
  Strings arguments;
  Environment environment = current_environment();
  fs::path folder = "/";
  // Runs in the new process, just before the program.
  std::function<void()> before_exec;
  fs::path input = "/dev/null";
  // Stays in the user's session, so that it can ask for a password on the terminal.
  bool keeps_terminal = false;
};

// Throws Failure if it is missing.
fs::path program_of(const Command& command);

// Replaces this process by the program, which is looked for as a shell would. Throws Failure.
[[noreturn]] void become_program(Strings arguments);

// The status of a program that could not be started, as shells give it.
inline constexpr int kCannotStart = 127;

struct ExitStatus {
  int code = 0;
  int signal = 0;

  // From what waitpid gives.
  static ExitStatus from_wait(int status);

  bool succeeded() const { return code == 0 && signal == 0; }
  // "exited with status 3", "was killed by signal 11 (Segmentation fault)".
  std::string describe() const;
};

// A program in a session and process group of its own. It outlives this object.
class Child {
 public:
  // Throws Failure if the program cannot be started.
  Child(const Command& command, const File& output, const File& errors);

  pid_t pid() const { return pid_; }
  // Returns as soon as it has ended, or with nothing after that time.
  std::optional<ExitStatus> wait_for(double seconds);
  void signal_group(int signal) const;

 private:
  void collect();

  pid_t pid_ = 0;
  std::optional<ExitStatus> status_;
};

struct CommandResult {
  ExitStatus status;
  bool timed_out = false;
  std::string output;
  std::string errors;

  bool succeeded() const { return status.succeeded(); }
  // One line on why it failed.
  std::string error_message() const;
};

// Runs it to its end, or kills it at the time limit. A program that cannot be started gives kCannotStart.
CommandResult run_command(const Command& command, double time_limit);

}  // namespace trawl
