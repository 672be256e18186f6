#include "worker/runner/protection/outcome.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>

#include "common/os/processes.h"
#include "common/text/units.h"
#include "worker/runner/protection/command_process.h"

namespace trawl::protection {
namespace {

const Strings kShells = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh"};
// Scripts end their own helpers with these.
constexpr std::array kOrderlySignals = {SIGTERM, SIGINT, SIGPIPE, SIGHUP};

bool has_step(const std::string& events, std::int64_t from) {
  std::error_code absent;
  return fs::is_regular_file(events, absent) &&
         contains(File(events, O_RDONLY).read(from, kMebibyte), "\"seconds\"");
}

bool is_shell(pid_t process) {
  std::error_code gone;
  return is_one_of(fs::read_symlink(fmt::format("/proc/{}/exe", process), gone).filename(), kShells);
}

}  // namespace

Outcome::Outcome(const std::string& events)
    : events_(events.empty() ? "" : fs::weakly_canonical(events)), log_begin_(size_of_log()) {}

void Outcome::note_writer(pid_t process, const std::string& path) {
  if (events_.empty() || !path.starts_with(events_) || writers_.contains(process)) return;
  std::error_code absent;
  const std::uintmax_t size = fs::file_size(path, absent);
  writers_[process] = {path, absent ? 0 : static_cast<std::int64_t>(size)};
}

void Outcome::note_refusal(const std::string& message) {
  if (std::exchange(refusal_, message) != message) fmt::print(stderr, "trawl: {}\n", message);
}

bool Outcome::note_exit(pid_t process, const ExitStatus& status) {
  const auto end = [&] {
    const Strings log = status.succeeded() ? Strings{} : end_of_log();
    return End{status, log.empty() ? "" : log.back(), size_of_log()};
  };
  const auto entry = read_process(process);
  if (entry && entry->own_cpu_seconds > most_cpu_time_) {
    most_cpu_time_ = entry->own_cpu_seconds;
    end_of_busiest_ = is_one_of(status.signal, kOrderlySignals) ? End{} : end();
  }
  const auto writer = writers_.extract(process);
  if (!writer || status.succeeded() || !has_step(writer.mapped().file, writer.mapped().size_before))
    return false;
  if (!failure_of_training_) failure_of_training_ = end();
  const auto started = stand_ins_.contains(process) ? read_process(stand_ins_[process]) : entry;
  return started && is_shell(started->parent);
}

ExitStatus Outcome::conclude(const ExitStatus& command) const {
  End end{command};
  // A process after whose end most of the output came was only a helper.
  const bool busiest_trained = !has_step(events_, 0) && end_of_busiest_.log_size - log_begin_ >=
                                                            size_of_log() - end_of_busiest_.log_size;
  if (command.succeeded()) end = failure_of_training_.value_or(busiest_trained ? end_of_busiest_ : end);
  if (end.status.succeeded()) return command;
  // The last line of a failed trial is quoted as its cause.
  if (command.succeeded())
    fmt::print(stderr, "trawl: the command exited with status 0, but its training had failed\n{}\n",
               end.last_line);
  if (!refusal_.empty()) fmt::print(stderr, "trawl: {}\n", refusal_);
  return end.status;
}

}  // namespace trawl::protection
