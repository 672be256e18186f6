#include "common/os/subprocess.h"

// Boost 1.74's Asio needs <utility> first.
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstring>

// Since Boost 1.88, the plain names are those of a second version, which Debian 12 does not have.
#define BOOST_PROCESS_USE_STD_FS
#if __has_include(<boost/process/v1/child.hpp>)
#include <boost/process/v1/child.hpp>
#include <boost/process/v1/error.hpp>
#include <boost/process/v1/extend.hpp>
#include <boost/process/v1/posix.hpp>
namespace boost_process = boost::process::v1;
#else
#include <boost/process/child.hpp>
#include <boost/process/error.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/posix.hpp>
namespace boost_process = boost::process;
#endif

#include "common/error.h"
#include "common/os/clock.h"

namespace trawl {
namespace {

// The array of pointers that exec wants.
std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool is_executable(const fs::path& path) {
  std::error_code ignored;
  return ::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, ignored);
}

}  // namespace

Environment current_environment() {
  Strings variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return environment_from(variables);
}

Environment environment_from(const Strings& variables) {
  Environment environment;
  for (const auto& entry : variables) {
    if (const auto equals = entry.find('='); equals != std::string::npos)
      environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return environment;
}

Strings as_variables(const Environment& environment) {
  Strings variables;
  for (const auto& [name, value] : environment) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

bool is_variable_name(std::string_view name) {
  const auto is_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && std::isdigit(name[0]) == 0 && std::ranges::all_of(name, is_word);
}

std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<fs::path> find_program(const std::string& name, const std::string& search_path,
                                     const fs::path& folder) {
  for (const auto& place : contains(name, "/") ? Strings{""} : split(search_path, ':')) {
    if (const fs::path path = folder / place / name; is_executable(path)) return path;
  }
  return std::nullopt;
}

std::optional<fs::path> find_program(const std::string& name) {
  return find_program(name, environment_variable("PATH").value_or(""), fs::current_path());
}

std::string ExitStatus::describe() const {
  return signal == 0 ? fmt::format("exited with status {}", code)
                     : fmt::format("was killed by signal {} ({})", signal, ::strsignal(signal));
}

ExitStatus ExitStatus::from_wait(int status) {
  return WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)}
                             : ExitStatus{.code = WEXITSTATUS(status)};
}

fs::path program_of(const Command& command) {
  const std::string& name = command.arguments.at(0);
  const auto search_path = command.environment.find("PATH");
  const auto program = find_program(
      name, search_path == command.environment.end() ? "/usr/bin:/bin" : search_path->second, command.folder);
  if (!program) {
    throw Failure(contains(name, "/") ? fmt::format("cannot run {}: it is missing or not executable", name)
                                      : fmt::format("cannot run {}: it is not on the PATH", name));
  }
  return *program;
}

void become_program(Strings arguments) {
  ::execvp(arguments.at(0).c_str(), pointers_to(arguments).data());
  throw_system_error("run", arguments[0]);
}

Child::Child(const Command& command, const File& output, const File& errors) {
  const File folder(command.folder, O_PATH | O_DIRECTORY);
  if (::access(command.folder.c_str(), X_OK) != 0) throw_system_error("enter", command.folder);
  const fs::path program = program_of(command);
  Strings arguments = command.arguments;
  Strings variables = as_variables(command.environment);
  auto argument_pointers = pointers_to(arguments);
  auto variable_pointers = pointers_to(variables);
  const File input(command.input, O_RDONLY);
  // Boost's own handlers for arguments and variables alter quotes and colons, so it is given finished arrays.
  const auto describe = [&](auto& executor) {
    executor.exe = program.c_str();
    executor.cmd_line = argument_pointers.data();
    executor.env = variable_pointers.data();
  };
  const auto prepare = [&](auto& /*executor*/) {
    if ((!command.keeps_terminal && ::setsid() < 0) || ::fchdir(folder.descriptor()) < 0)
      ::_exit(kCannotStart);
    if (command.before_exec) command.before_exec();
  };
  // Boost leaves a zombie behind when exec fails.
  const auto reap = [](auto& executor, const std::error_code& /*error*/) {
    if (executor.pid > 0) ::waitpid(executor.pid, nullptr, 0);
  };
  namespace extend = boost_process::extend;
  using boost_process::posix::fd;
  std::error_code error;
  boost_process::child child(extend::on_setup = describe, fd.bind(STDIN_FILENO, input.descriptor()),
                             fd.bind(STDOUT_FILENO, output.descriptor()),
                             fd.bind(STDERR_FILENO, errors.descriptor()), extend::on_exec_setup = prepare,
                             extend::on_error = reap, error);
  if (error) throw Failure(fmt::format("cannot run {}: {}", program.string(), error.message()));
  pid_ = child.id();
  child.detach();
}

void Child::collect() {
  int status = 0;
  if (status_ || ::waitpid(pid_, &status, WNOHANG) != pid_) return;
  status_ = ExitStatus::from_wait(status);
}

std::optional<ExitStatus> Child::wait_for(double seconds) {
  const double deadline = steady_time() + seconds;
  boost::asio::io_context events;
  // Listening begins before the first look, so that an exit in between is not slept through.
  boost::asio::signal_set exits(events, SIGCHLD);
  for (collect(); !status_ && steady_time() < deadline; collect()) {
    exits.async_wait([](const boost::system::error_code&, int) {});
    events.restart();
    events.run_one_for(std::chrono::duration_cast<std::chrono::nanoseconds>(
        std::chrono::duration<double>(deadline - steady_time())));
  }
  return status_;
}

void Child::signal_group(int signal) const {
  if (::kill(-pid_, signal) != 0 && !status_) ::kill(pid_, signal);
}

std::string CommandResult::error_message() const {
  if (timed_out) return "it did not answer in time";
  const Strings said = lines_of(errors.empty() ? output : errors);
  return said.empty() ? "it " + status.describe() : join(said, "; ");
}

CommandResult run_command(const Command& command, double time_limit) {
  // Files, not pipes: a daemon that the program leaves behind would hold a pipe open.
  const TemporaryFolder scratch;
  const File output(scratch.path() / "output", O_RDWR | O_CREAT);
  const File errors(scratch.path() / "errors", O_RDWR | O_CREAT);
  std::optional<Child> child;
  try {
    child.emplace(command, output, errors);
  } catch (const Failure& failure) {
    return {.status = {.code = kCannotStart}, .errors = failure.what()};
  }
  const auto status = child->wait_for(time_limit);
  if (!status) {
    child->signal_group(SIGKILL);
    child->wait_for(1);
  }
  return {status.value_or(ExitStatus{.signal = SIGKILL}), !status, output.read(), errors.read()};
}

}  // namespace trawl
