// What a command declares, and the arguments that it is run with.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "common/error.h"
#include "common/text/text.h"
#include "orchestrator/control/interruption.h"

namespace trawl::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kInterrupted = control::kInterruptedStatus;

struct Option {
  // "output,o" has a short form.
  const char* name;
  // What its value is called in the help. A switch has none.
  const char* value;
  const char* help;
};

class Arguments {
 public:
  Arguments(Strings positional, std::map<std::string, Strings> options, Strings program,
            bool is_script = false)
      : positional_(std::move(positional)),
        options_(std::move(options)),
        program_(std::move(program)),
        is_script_(is_script) {}

  // What follows "--", for a command that takes a program in place of its arguments.
  const Strings& program() const { return program_; }
  // The program is a job script and its arguments, as `workload.script` has them.
  bool is_script() const { return is_script_; }
  const Strings& positional() const { return positional_; }
  std::optional<std::string> first() const {
    return positional_.empty() ? std::nullopt : std::optional(positional_[0]);
  }
  bool has(const std::string& option) const { return options_.contains(option); }
  Strings all(const std::string& option) const { return has(option) ? options_.at(option) : Strings{}; }
  // The last, if it was given more than once.
  std::optional<std::string> value(const std::string& option) const {
    return has(option) ? std::optional(options_.at(option).back()) : std::nullopt;
  }

  // What `parse` makes of it. Its BadInput gains the option's name.
  template <typename Parse>
  auto parsed(const std::string& option, Parse parse) const {
    const auto text = value(option);
    try {
      return text ? std::optional(parse(*text)) : std::nullopt;
    } catch (const BadInput& error) {
      throw BadInput("trawl: --" + option + ": " + error.what());
    }
  }

 private:
  Strings positional_;
  std::map<std::string, Strings> options_;
  Strings program_;
  bool is_script_;
};

struct CommandSpec {
  const char* name;
  // Optional ones are in brackets: "[SWEEP] [TRIAL]". The last may be repeated if it ends in "...]". "a|b" is
  // a choice of words, which is checked.
  const char* positional;
  // A command with none is left out of the list.
  const char* summary;
  const char* details;
  // Every command also takes --store and --help.
  std::vector<Option> options;
  std::function<int(const Arguments&)> run;
  bool takes_program = false;
  // A job script and its arguments may stand in for the program.
  bool takes_script = false;
};

inline const Option kJsonOption = {"json", nullptr, "print JSON"};

struct CommandGroup {
  // Null for those that only trawl itself runs.
  const char* title;
  std::vector<CommandSpec> commands;
};

// In the order of the help.
std::vector<CommandGroup> command_groups();
std::vector<CommandSpec> all_commands();
// Its own, and those that every command takes.
std::vector<Option> options_of(const CommandSpec& command);
// --store may come before the command's name.
Strings with_command_first(Strings words);

// Parses the words after the command's name, then runs it or prints its help.
int invoke(const CommandSpec& command, const Strings& words);

CommandSpec init_command();
CommandSpec plan_command();
CommandSpec submit_command();
CommandSpec run_command();
CommandSpec list_command();
CommandSpec status_command();
CommandSpec resume_command();
CommandSpec cancel_command();
CommandSpec logs_command();
CommandSpec best_command();
CommandSpec waits_command();
CommandSpec profile_command();
CommandSpec export_command();
CommandSpec advise_command();
CommandSpec exec_command();
CommandSpec report_command();
CommandSpec compare_command();
CommandSpec history_command();
CommandSpec import_command();
CommandSpec publish_command();
CommandSpec retry_command();
CommandSpec login_command();
CommandSpec advance_command();
CommandSpec doctor_command();
CommandSpec site_command();
CommandSpec build_worker_command();
CommandSpec share_command();
CommandSpec rebuild_command();
CommandSpec schema_command();
CommandSpec completion_command();
CommandSpec complete_command();
CommandSpec controller_command();
CommandSpec remote_call_command();
CommandSpec mirror_command();
CommandSpec refresh_waits_command();

}  // namespace trawl::cli
