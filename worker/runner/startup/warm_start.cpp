#include "worker/runner/startup/warm_start.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "common/os/clock.h"
#include "common/records/code_snapshot.h"
#include "common/text/units.h"
#include "worker/runner/process/launch.h"
#include "worker/runner/process/process_tree.h"
#include "worker/runner/process/signals.h"
#include "worker/runner/protection/protect.h"
#include "worker/runner/protection/tracer.h"
#include "worker/runner/trial/trial.h"

namespace trawl::runner {
namespace {

constexpr double kReadinessPoll = 0.02;
// The imports are given a minute, and so many times the cold start-up.
constexpr double kImportPatience = 4;

// The part of a process's record that the runner needs.
struct ImportRecord {
  Strings interpreter;
  Environment environment;
  std::string cwd;
  // Of its imports, or 0 if they are too short to share.
  double seconds = 0;
  bool has_trained = false;

  TRAWL_JSON(ImportRecord, interpreter, environment, cwd, seconds, has_trained)
};

std::optional<ImportRecord> read_import_record(const fs::path& file) {
  const Json record = Json::parse(read_file(file), nullptr, false);
  return record.is_object() ? std::optional<ImportRecord>(record.get<ImportRecord>()) : std::nullopt;
}

// Of a trial's Python processes, the one that trained, or else the one with the slowest imports.
std::optional<fs::path> best_import_record(const fs::path& folder) {
  std::optional<fs::path> best;
  std::pair<bool, double> most;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const auto record = file.extension() == ".imports" ? read_import_record(file) : std::nullopt;
    if (!record || std::pair(record->has_trained, record->seconds) <= most) continue;
    most = {record->has_trained, record->seconds};
    best = file;
  }
  return most.second > 0 ? best : std::nullopt;
}

bool may_start_warm(const TrialSetting& setting) {
  const WorkItem& work = setting.work;
  return setting.protection && !work.reporter.is_null() && work.reporter.value("warm_start", true) &&
         setting.trial.resources.ranks() == 1 && setting.copies == 1 && !setting.has_agents() &&
         work.launch.mpitrace.empty();
}

// Libraries size their thread pools, and look for GPUs, when they are imported.
std::string environment_key(const TrialSetting& setting) {
  const Launch launch = describe_launch(setting);
  return dump(Json::array({setting.program.command, setting.program.setup, launch.env, launch.defaults,
                           launch.gpus, launch.cpus, setting.trial.confined}));
}

}  // namespace

void WarmStart::stop() {
  if (!tracer_) return;
  tracer_.reset();
  spare_processes({});
  kill_descendants();
}

void WarmStart::forget() {
  stop();
  record_.reset();
  cold_startup_.reset();
}

bool WarmStart::start(const TrialSetting& setting) {
  const ImportRecord record = read_import_record(record_.value()).value();
  // The interpreter may be one that only a set-up's changes hold.
  Command command{.arguments = {"/usr/bin/env"}, .environment = record.environment, .before_exec = [] {
                    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
                  }};
  std::ranges::copy(record.interpreter, std::back_inserter(command.arguments));
  command.arguments.insert(
      command.arguments.end(),
      {"-c", "__import__('trawl.startup.warm_server', fromlist=['serve']).serve()", *record_});
  protection::Policy policy = setting.protection.value();
  fs::remove_all(changes());
  policy.is_kept = true;
  policy.scratch = changes();
  policy.start_in = record.cwd;
  policy.snapshot.clear();
  policy.code_list = code_list();
  const File log(notes() / "log", O_RDWR | O_CREAT | O_APPEND);
  tracer_.emplace(protection::protected_command(command, policy, {notes()}), log, log);
  const double deadline =
      std::min(setting.job_deadline, steady_time() + kMinute + kImportPatience * cold_startup_.value_or(0));
  while (!fs::exists(notes() / "ready")) {
    setting.tick();
    if (!tracer_->wait_for(kReadinessPoll) && steady_time() < deadline && !termination_requested()) continue;
    const Strings said = lines_of(log.read());
    std::string note = fmt::format("trawl: Python starts cold{}\n", said.empty() ? "" : ": " + said.back());
    setting.log.write(note);
    return false;
  }
  std::vector<pid_t> spared;
  for (const ProcessEntry& process : trial_processes()) spared.push_back(process.pid);
  spare_processes(spared);
  return true;
}

// A package that has been changed must be read afresh, so that the change is noticed.
bool WarmStart::is_usable() {
  const auto tracer = read_process(tracer_.value().pid());
  return tracer && !tracer->zombie && tracer->parent == ::getpid() &&
         std::ranges::all_of(read_code_list(code_list()).files, [](const FileVersion& file) {
           const auto now = FileVersion::at(file.path);
           return now && now->has_size_and_time_of(file);
         });
}

void WarmStart::learn(TrialEnded& result) {
  const fs::path claim = notes() / "claim";
  if (tracer_ && fs::exists(claim) && fs::file_size(claim) > 0) {
    result.provenance["warm_start"] = true;
    if (cold_startup_ && result.measurements.contains("startup_s"))
      result.measurements["startup_s"] = *cold_startup_;
  } else if (tracer_ && result.rate) {
    cold_keys_.insert(key_);
    forget();
  } else if (!tracer_ && result.rate) {
    record_ = best_import_record(notes());
    cold_startup_ = figure_in(result.measurements, "startup_s");
  }
}

std::optional<TrialEnded> WarmStart::run(TrialSetting setting,
                                         const std::function<void(TrialEnded&)>& amend) {
  if (!can_trace_ && may_start_warm(setting)) can_trace_ = protection::can_trace();
  const std::string key = may_start_warm(setting) && can_trace_ == true ? environment_key(setting) : "";
  if (std::exchange(key_, key) != key || (tracer_ && !is_usable())) forget();
  if (record_ && !tracer_ && !start(setting)) {
    cold_keys_.insert(key);
    forget();
  }
  const bool is_offered = !key.empty() && !cold_keys_.contains(key);
  if (is_offered) {
    protection::Policy& policy = setting.protection.value();
    fs::remove_all(tracer_ ? notes() / "claim" : notes());
    fs::create_directories(notes());
    setting.variables["TRAWL_WARM"] = notes();
    policy.own_folders.push_back(notes());
    if (tracer_) {
      // It has inherited the set-up's files in turn, and imports may have made more.
      policy.inherited = changes();
      policy.undo_times.clear();
      std::string code = read_file(code_list());
      File(policy.code_list, O_WRONLY | O_CREAT | O_APPEND).write(code);
    }
  }
  auto result = run_trial(setting);
  if (result && amend) amend(*result);
  if (result && is_offered) learn(*result);
  return result;
}

}  // namespace trawl::runner
