#include "worker/runner/launch.h"

#include <sched.h>
#include <sys/prctl.h>

#include <csignal>

#include "common/placeholders.h"
#include "common/processes.h"
#include "common/protocol.h"

namespace trawl::runner {
namespace {

Json builtin_workload(const TrialSetting& setting) {
  Json workload = setting.batch.builtin;
  Json& dataset = workload["dataset"];
  if (!setting.data_folder.empty() && dataset.contains("path")) {
    dataset["path"] = fill_placeholders(dataset["path"].get<std::string>(),
                                        {{kDataPlaceholder, setting.data_folder.string()}});
  }
  return workload;
}

void restrain_child(const std::vector<int>& cpus) {
  // A runner that is killed outright takes the workload with it.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (cpus.empty()) return;
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (int cpu : cpus) CPU_SET(cpu, &mask);
  ::sched_setaffinity(0, sizeof mask, &mask);
}

// Empty if the trial may use all that the job has.
std::vector<int> confinement_of(const TrialOrder& trial) {
  std::vector<int> cpus = trial.confined ? allowed_cpus() : std::vector<int>{};
  cpus.resize(std::min<std::size_t>(cpus.size(), trial.cpus));
  return cpus;
}

void add_reporter(const TrialSetting& setting, const ProtocolFiles& files, Environment& environment) {
  const auto& [batch, trial] = std::tie(setting.batch, setting.trial);
  Json options = batch.reporter;
  options.update({{"notes", setting.notes_folder.string()}, {"scratch", files.diverted().string()}});
  Strings texts = batch.command;
  options["kept_env"] = Json::array();
  for (const auto& [name, value] : trial.env) {
    texts.push_back(value);
    options["kept_env"].push_back(name);
  }
  const Strings passed = placeholders_in(join(texts, "\n"));
  options["knobs"] = Json::object();
  for (const auto& name : kLoaderKnobs) {
    if (trial.params.contains(name) && !is_one_of(name, passed) && options.value("attach", true))
      options["knobs"][name] = trial.params[name];
  }
  fs::create_directories(files.diverted());
  environment[protocol::kReporterVariable] = dump(options);
  std::string& path = environment["PYTHONPATH"];
  path = batch.reporter_folder + (path.empty() ? "" : ":" + path);
}

}  // namespace

Command prepare_launch(const TrialSetting& setting, const ProtocolFiles& files) {
  const auto& [batch, trial] = std::tie(setting.batch, setting.trial);
  Json params = trial.params;
  if (batch.command.empty()) params.erase(kStorage);
  write_file(files.params(), dump(params));

  Json values = {{"trial_dir", setting.trial_folder.string()},
                 {"trial_id", trial.id},
                 {"mode", batch.mode},
                 {"gpu", trial.gpu},
                 {"cpus", trial.cpus}};
  values[kDataPlaceholder] = setting.data_folder;
  values.update(trial.params);
  Command command{.folder = batch.cwd,
                  .before_exec = [cpus = confinement_of(trial)] { restrain_child(cpus); }};
  for (const auto& argument : batch.command) command.arguments.push_back(fill_placeholders(argument, values));
  if (batch.command.empty()) command.arguments = {batch.worker, "run", dump(builtin_workload(setting))};

  Environment& environment = command.environment;
  // The job may hold a whole node's GPUs, and a trial gets one or none.
  if (trial.gpu == protocol::kNoGpu) environment["CUDA_VISIBLE_DEVICES"] = "";
  if (const auto devices = environment.find("CUDA_VISIBLE_DEVICES"); devices != environment.end())
    devices->second = split(devices->second, ',')[0];
  if (!setting.data_folder.empty()) environment[protocol::kDataDirVariable] = setting.data_folder;
  if (trial.confined && environment.contains("SRUN_CPUS_PER_TASK"))
    environment["SRUN_CPUS_PER_TASK"] = std::to_string(trial.cpus);
  environment["PWD"] = batch.cwd;
  // Otherwise Python's last lines are lost when it is killed.
  environment["PYTHONUNBUFFERED"] = "1";
  // A benchmark is not one of the user's experiments.
  environment["WANDB_MODE"] = "disabled";
  for (const auto& [name, value] : trial.env) environment[name] = fill_placeholders(value, values);
  if (!batch.reporter.is_null()) add_reporter(setting, files, environment);
  environment.erase(protocol::kProfileVariable);
  if (!batch.profile.is_null()) environment[protocol::kProfileVariable] = dump(batch.profile);
  environment[protocol::kVersionVariable] = protocol::kVersion;
  environment[protocol::kParamsVariable] = files.params();
  environment[protocol::kModeVariable] = batch.mode;
  environment[protocol::kGpuVariable] = trial.gpu;
  environment[protocol::kCpusVariable] = std::to_string(trial.cpus);
  environment[protocol::kEventsVariable] = files.events();
  environment[protocol::kStopVariable] = files.stop();
  environment[protocol::kTrialDirVariable] = setting.trial_folder;
  return command;
}

}  // namespace trawl::runner
