// How a protected command ended. A script that ends with `echo` exits with status 0 whatever became of the
// training, so the process that trained is watched too.
#pragma once

#include <map>

#include "common/os/subprocess.h"

namespace trawl::protection {

class Outcome {
 public:
  // `events` is the trial's $TRAWL_EVENTS.
  explicit Outcome(const std::string& events);

  void note_writer(pid_t process, const std::string& path);
  // `waiting` was started to do what `process` does, and ends as it ends.
  void note_stand_in(pid_t process, pid_t waiting) { stand_ins_[process] = waiting; }
  // Prints it, for the trial's log.
  void note_refusal(const std::string& message);
  // While /proc still describes it. True if a script is going on without its training, which should end the
  // trial.
  bool note_exit(pid_t process, const ExitStatus& status);

  // What the trial is to end with, if its command ended like that. Prints why, if that needs saying.
  ExitStatus conclude(const ExitStatus& command) const;

 private:
  struct Writer {
    std::string file;
    std::int64_t size_before = 0;
  };

  struct End {
    ExitStatus status;
    // Of the log, when it failed.
    std::string last_line;
    std::int64_t log_size = 0;
  };

  const std::string events_;
  const std::int64_t log_begin_;
  std::map<pid_t, Writer> writers_;
  std::map<pid_t, pid_t> stand_ins_;
  std::optional<End> failure_of_training_;
  // For a program that only prints its rate.
  double most_cpu_time_ = 0;
  End end_of_busiest_;
  std::string refusal_;
};

}  // namespace trawl::protection
