// What a job script's shell and the reporter wrote down about one run of it, and what follows from that. The
// writers are job_script.bash and job_script.py in the reporter's startup package.
#pragma once

#include <optional>

#include "common/json.h"
#include "common/os/files.h"
#include "common/text/text.h"

namespace trawl::runner {

// From one process that trained.
struct Training {
  int line = 0;
  // One run of one of the script's commands.
  std::string run;
  Strings command;
  // When Python started, on the wall clock.
  double began = 0;
  int ranks_joined = 1;

  TRAWL_JSON(Training, line, run, command, began, ranks_joined)
};

class ScriptNotes {
 public:
  explicit ScriptNotes(fs::path folder);

  // The earliest first. Empty unless the training is Python.
  const std::vector<Training>& trainings() const { return trainings_; }
  // Whether one command started all of them.
  bool has_one_command() const;
  // Of the last program that the script started.
  std::optional<int> last_line() const;
  // What is wrong with a script that trains more than once, and what to do. `cwd` is where it was started.
  std::optional<std::string> find_second_training(const fs::path& cwd) const;

 private:
  Strings fields_in(const char* name) const;

  fs::path folder_;
  std::vector<Training> trainings_;
};

}  // namespace trawl::runner
