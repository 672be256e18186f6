#include "worker/runner/startup/script_setup.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/os/paths.h"
#include "common/protocol.h"
#include "common/text/output_pattern.h"
#include "common/text/secrets.h"
#include "common/text/units.h"
#include "common/trial/flags.h"
#include "worker/runner/process/scheduler_variables.h"
#include "worker/runner/protection/launchers.h"
#include "worker/runner/protection/tracer.h"

namespace trawl::runner {
namespace {

// On top of the trial's own timeout.
constexpr double kLongestSetup = kHour;
// So that a script which never trains fails with a cause, before the job ends.
constexpr double kTimeToGiveUp = 5;

fs::path beside(const fs::path& stop, const char* ending) { return stop.string() + ending; }

// Only the runner can tell that a printed line was a step. The shell asks before it goes on, and is answered
// at the next look, when all that it had printed has been read.
auto tell_shell_of_steps() {
  return [was_asked = false](bool has_steps, const fs::path& stop) mutable {
    if (has_steps && !fs::exists(beside(stop, ".trained"))) write_file(beside(stop, ".trained"), "");
    if (was_asked) fs::remove(beside(stop, ".asked"));
    was_asked = !was_asked && fs::exists(beside(stop, ".asked"));
  };
}

bool prints_steps(const WorkItem& work) {
  return std::ranges::any_of(work.patterns, [](const auto& entry) { return gives_rate(entry.first); });
}

std::string script_name(const TrialSetting& setting) {
  return fs::path(setting.work.command.at(1)).filename();
}

Strings without_secrets(const Strings& command) {
  Redactor redactor;
  redactor.learn_environment();
  const Json stored = {{"command", command}};
  redactor.learn(stored);
  return redactor.hide(stored)["command"];
}

}  // namespace

bool ScriptSetup::must_set_up_for(const TrialSetting& setting) {
  const Resources& resources = setting.trial.resources;
  const std::string key =
      dump(Json::array({setting.program.command.size() > 1 ? setting.program.command[1] : "",
                        setting.program.setup, resources.nodes, resources.ranks_per_node}));
  if (std::exchange(key_, key) != key) {
    discard(!setting.protection || !protection::can_trace());
    refusal_.reset();
  }
  if (refusal_) throw Failure(*refusal_);
  return !training_ && !runs_whole_;
}

void ScriptSetup::discard(bool for_good) {
  training_.reset();
  runs_whole_ = for_good;
  if (!kept_.empty()) discarded_ = std::exchange(kept_, "");
}

void ScriptSetup::start_afresh() {
  fs::remove_all(notes());
  ++number_;
  fs::create_directories(notes());
}

Strings ScriptSetup::job_folders(TrialSetting& setting) const {
  Strings named;
  Environment& environment = setting.program.environment;
  if (!environment.contains(kJobFolderVariable)) {
    fs::create_directories(folder_ / "local");
    named.push_back(environment[kJobFolderVariable] = folder_ / "local");
  } else if (!shares_machine_) {
    // On the user's own machine it is not this job's, and may hold their work.
    named.push_back(environment[kJobFolderVariable]);
  }
  if (!shares_machine_ && !setting.work.local_disk.empty()) {
    const TypedPath disk(setting.work.local_disk);
    if (disk.variable.empty() || environment_variable(disk.variable)) named.push_back(disk.expand());
  }
  Strings folders;
  for (const auto& name : named) {
    std::error_code absent;
    const std::string folder = fs::canonical(name, absent);
    const auto holds = [&](const fs::path& work) {
      return protection::is_within(fs::weakly_canonical(work).string(), folder);
    };
    if (!absent && folder != "/" && !holds(setting.work.cwd) && !holds(setting.trial_folder) &&
        !holds(environment_variable("HOME").value_or("/")))
      folders.push_back(folder);
  }
  return folders;
}

void ScriptSetup::describe_run(TrialSetting& setting, const char* mode) {
  const Environment& environment = setting.program.environment;
  Environment& variables = setting.variables;
  variables = submission_variables(environment, setting.work.cwd);
  variables["BASH_ENV"] = "${TRAWL_SCRIPT_HOOK}";
  variables["TRAWL_SCRIPT_HOOK"] = fs::path(setting.work.reporter_folder) / "trawl/startup/job_script.bash";
  variables["TRAWL_SCRIPT_MODE"] = mode;
  variables[protocol::kScriptNotesVariable] = notes();
  for (const Environment* source : {&environment, &std::as_const(setting.program.env)}) {
    if (source->contains("BASH_ENV")) variables["TRAWL_SCRIPT_BASH_ENV"] = source->at("BASH_ENV");
  }
  if (prints_steps(setting.work)) {
    variables["TRAWL_SCRIPT_ASKS"] = "1";
    setting.on_look = tell_shell_of_steps();
  }
  const Strings folders = job_folders(setting);
  log_begin_ = setting.log.size();
  if (!setting.protection) return;
  setting.protection->own_folders.push_back(notes());
  setting.protection->job_folders = folders;
  setting.protection->discarded = discarded_;
}

TrialSetting ScriptSetup::setting_to_set_up(const TrialSetting& setting) {
  discard(false);
  start_afresh();
  TrialSetting first = setting;
  first.measure = {.min_time = 0, .max_time = 0};
  first.race.reset();
  first.copies = 1;
  first.includes_setup = true;
  first.timeout =
      std::min(setting.trial.timeout + kLongestSetup, setting.job_deadline - steady_time() - kTimeToGiveUp);
  describe_run(first, "setup");
  protection::Policy& policy = first.protection.value();
  policy.is_kept = true;
  policy.scratch = kept_ = changes();
  std::ranges::copy(policy.job_folders, std::back_inserter(policy.writable));
  return first;
}

TrialSetting ScriptSetup::setting_to_train(const TrialSetting& setting) {
  if (runs_whole_) start_afresh();
  TrialSetting trial = setting;
  trial.includes_setup = runs_whole_;
  describe_run(trial, runs_whole_ ? "whole" : "resume");
  if (!trial.protection) return trial;
  protection::Policy& policy = *trial.protection;
  if (!runs_whole_) {
    policy.inherited = kept_;
    policy.undo_times = notes() / "began";
  } else if (!protection::can_trace()) {
    std::ranges::copy(policy.job_folders, std::back_inserter(policy.writable));
  }
  return trial;
}

std::optional<int> ScriptSetup::line_that_differs() const {
  if (!training_ || !fs::exists(notes() / "differs")) return std::nullopt;
  return static_cast<int>(to_number(trim(read_file(notes() / "differs"))).value_or(training_->line));
}

void ScriptSetup::explain_no_training(const TrialSetting& setting, const ScriptNotes& notes,
                                      TrialEnded& result) const {
  constexpr std::int64_t kSearchedOutput = 1 << 20;
  const std::string name = script_name(setting), cause = result.cause.value_or("");
  const auto line = notes.last_line();
  const std::string output = setting.log.read(std::max(log_begin_, setting.log.size() - kSearchedOutput));
  const bool gave_no_steps = result.has_flag(trial_flag::kNoSteps);
  if (const auto at = output.find(protection::kMayNotSubmit);
      at != std::string::npos && (gave_no_steps || contains(cause, protection::kMayNotSubmit))) {
    result.cause = fmt::format("{}: {}", name, output.substr(at, output.find('\n', at) - at));
    if (!gave_no_steps) result.flags.emplace_back(trial_flag::kNoSteps);
  } else if (gave_no_steps && result.state == TrialState::kFailed && !prints_steps(setting.work)) {
    const auto remedy = cause.find(". It prints a rate");
    result.cause = fmt::format(
        "{} ran to its end, and no training was found; {}{}", name,
        line ? fmt::format("the last program that it started is on line {}", *line) : "it started no program",
        remedy != std::string::npos
            ? cause.substr(remedy)
            : ". Look for an error in the trial's log, and check the script's arguments. If the training is "
              "not PyTorch, have it print its rate and name that in workload.metrics");
  } else if (line && result.cause) {
    result.cause = fmt::format("{}, line {}: {}", name, *line, cause);
  }
}

std::optional<double> ScriptSetup::conclude(const TrialSetting& setting, TrialEnded& result) {
  const ScriptNotes notes(this->notes());
  const bool is_setup = !training_ && !runs_whole_;
  const bool has_trained =
      result.rate.has_value() || result.state == TrialState::kDone || !notes.trainings().empty();
  if (!has_trained) {
    explain_no_training(setting, notes, result);
    return std::nullopt;
  }
  if (const auto problem = training_ ? std::nullopt : notes.find_second_training(setting.work.cwd)) {
    refusal_ = fmt::format("{}: {}", script_name(setting), *problem);
    result = TrialEnded{{.state = TrialState::kFailed, .cause = refusal_, .flags = {trial_flag::kNoSteps}}};
    return std::nullopt;
  }
  if (notes.trainings().empty()) {
    write_field(result.provenance, "training_line", notes.last_line());
  } else {
    result.provenance["training_line"] = notes.trainings()[0].line;
    // A later trial's arguments may differ.
    const bool has_own = training_ && fs::exists(this->notes() / "command");
    const Json own = has_own ? Json::parse(read_file(this->notes() / "command"), nullptr, false) : Json();
    result.provenance["training_command"] =
        without_secrets(own.is_array() ? own.get<Strings>() : notes.trainings()[0].command);
  }
  if (!is_setup) return std::nullopt;
  if (!notes.has_one_command()) {
    discard(true);
    return std::nullopt;
  }
  training_ = notes.trainings()[0];
  return training_->began;
}

}  // namespace trawl::runner
