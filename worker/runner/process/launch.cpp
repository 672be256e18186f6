#include "worker/runner/process/launch.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "common/error.h"
#include "common/protocol.h"
#include "common/text/placeholders.h"
#include "common/trial/command.h"
#include "worker/runner/process/scheduler_variables.h"
#include "worker/runner/protection/protect.h"
#include "worker/runner/trial/parameter_routes.h"

namespace trawl::runner {
namespace {

Json builtin_workload(const WorkItem& work, const std::string& data_folder) {
  Json workload = work.builtin;
  Json& dataset = workload["dataset"];
  if (!data_folder.empty() && dataset.contains("path"))
    dataset["path"] =
        fill_placeholders(dataset["path"].get<std::string>(), {{kDataPlaceholder, data_folder}});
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

Json reporter_options(const TrialSetting& setting) {
  Json options = setting.work.reporter;
  options["notes"] = setting.notes_folder.string();
  options["kept_env"] = Json::array();
  for (const auto& [name, value] : setting.program.env) options["kept_env"].push_back(name);
  options["varies_workers"] =
      setting.trial.swept.contains(kNumWorkers) || setting.trial.swept.contains(kCpus);
  options["knobs"] = Json::object();
  for (const auto& name : knobs_of(setting.work, setting.trial))
    options["knobs"][name] = setting.trial.params[name];
  options["switches"] = switches_of(setting.work, setting.trial);
  options["check_learning"] = setting.checks_learning;
  options["diagnose"] = asks_for_lines(setting.work.profile);
  return options;
}

void put_first(Environment& environment, const char* list, const std::string& item) {
  std::string& items = environment[list];
  items = item + (items.empty() ? "" : ":" + items);
}

// The job may hold more GPUs than the trial is to use.
void choose_devices(Environment& environment, int gpus) {
  if (gpus == 0) environment["CUDA_VISIBLE_DEVICES"] = "";
  Strings lists = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"};
  // On AMD's GPUs those two count within this list, which must then stay whole.
  if (std::ranges::none_of(lists, [&](const auto& name) { return environment.contains(name); }))
    lists.emplace_back("ROCR_VISIBLE_DEVICES");
  lists.emplace_back("ZE_AFFINITY_MASK");
  for (const auto& name : lists) {
    if (!environment.contains(name)) continue;
    Strings devices = split(environment[name], ',');
    devices.resize(std::min<std::size_t>(devices.size(), std::max(1, gpus)));
    environment[name] = join(devices, ",");
  }
}

// Through links with short, plain names: the loader splits its list at spaces, and mpitrace has room for a
// path of 240 bytes.
void preload_mpitrace(const Launch& launch, const ProtocolFiles& files, Environment& environment) {
  if (!fs::exists(launch.mpitrace))
    throw Failure("there is no library " + launch.mpitrace + " for 'mpitrace'");
  fs::create_symlink(launch.mpitrace, files.folder / "mpitrace.so");
  fs::create_directory_symlink(launch.protocol.at(protocol::kTrialDirVariable), files.folder / "mpi");
  const bool is_plain = files.folder.string().find_first_of(" :") == std::string::npos;
  put_first(environment, "LD_PRELOAD", is_plain ? (files.folder / "mpitrace.so").string() : launch.mpitrace);
  environment["TRACE_DIR"] = files.folder / "mpi";
  environment["SAVE_ALL_TASKS"] = "yes";
}

}  // namespace

fs::path ProtocolFiles::task_list() const { return scratch / ("tasks-" + std::to_string(::getpid())); }

Strings with_data_folder(Strings paths, const std::string& folder) {
  for (auto& path : paths) path = fill_placeholders(path, {{kDataPlaceholder, folder}});
  return paths;
}

Launch describe_launch(const TrialSetting& setting, int node) {
  const auto& [work, trial] = std::tie(setting.work, setting.trial);
  Launch launch{.folder = work.cwd,
                .params = trial.params,
                .reporter_folder = work.reporter_folder,
                .mpitrace = work.launch.mpitrace,
                .gpus = !trial.has_gpu() ? 0 : std::max(1, trial.resources.gpus_per_node),
                .cpus = trial.resources.cpus,
                .mem = trial.resources.mem,
                .has_ranks = work.ranks.has_value(),
                .task_cpus = trial.resources.cpus,
                .node_cpus = trial.resources.cpus_per_node(),
                .protection = setting.protection};
  for (const auto& [name, value] : work.default_params.items()) launch.params.emplace(name, value);
  if (const auto reason = share_global_batch(launch.params, trial.resources.ranks())) throw Failure(*reason);
  if (work.command.empty()) {
    for (const char* name : {kStorage, kLauncher, kGlobalBatchSize}) launch.params.erase(name);
  }
  const std::string data_folder = setting.data_folder(node);
  Json values = {
      {"trial_dir", setting.trial_folder.string()}, {"trial_id", trial.id}, {kDataPlaceholder, data_folder}};
  values.update(placeholder_values(trial, work.mode));
  launch.arguments = fill_command(setting.program.command, values);
  if (work.command.empty())
    launch.arguments = {work.worker, "run", dump(builtin_workload(work, data_folder))};
  for (const auto& [name, value] : setting.program.env) launch.env[name] = fill_placeholders(value, values);
  if (!work.reporter.is_null()) launch.reporter = reporter_options(setting);

  launch.defaults = {{"PWD", work.cwd},
                     // Otherwise Python's last lines are lost when it is killed.
                     {"PYTHONUNBUFFERED", "1"},
                     // A benchmark is not one of the user's experiments.
                     {"WANDB_MODE", "disabled"}};
  if (!data_folder.empty()) launch.defaults[protocol::kDataDirVariable] = data_folder;
  launch.protocol = {{protocol::kVersionVariable, protocol::kVersion},
                     {protocol::kModeVariable, name_of(work.mode)},
                     {protocol::kGpuVariable, trial.gpu},
                     {protocol::kCpusVariable, std::to_string(trial.resources.cpus)},
                     {protocol::kTrialDirVariable, setting.trial_folder}};
  launch.protocol.insert(setting.variables.begin(), setting.variables.end());
  if (!work.profile.is_null() && !asks_for_lines(work.profile))
    launch.protocol[protocol::kProfileVariable] = dump(work.profile);
  return launch;
}

Command prepare_launch(const Launch& launch, Environment environment, const ProtocolFiles& files,
                       const std::vector<int>& cpus) {
  if (files.copy == 0) write_file(files.params(), dump(launch.params));
  choose_devices(environment, launch.gpus);
  lower_cpu_variables(environment, launch.task_cpus, launch.node_cpus);
  if (launch.copies > 1) let_steps_overlap(environment);
  for (const auto& [name, value] : launch.defaults) environment[name] = value;
  for (const auto& [name, value] : launch.env) environment[name] = value;
  environment.erase(protocol::kProfileVariable);
  for (const auto& [name, value] : launch.protocol) environment[name] = value;
  environment[protocol::kParamsVariable] = files.params();
  environment[protocol::kEventsVariable] = files.events(files.copy);
  environment[protocol::kStopVariable] = files.stop();
  if (!launch.reporter.is_null()) {
    Json options = launch.reporter;
    options["scratch"] = files.trackers().string();
    fs::create_directories(files.trackers());
    environment[protocol::kReporterVariable] = dump(options);
    put_first(environment, "PYTHONPATH", launch.reporter_folder);
  }
  if (!launch.mpitrace.empty()) preload_mpitrace(launch, files, environment);
  Command command{launch.arguments, environment, launch.folder, [cpus] { restrain_child(cpus); }};
  if (!launch.protection) return command;
  Strings own_folders = {files.scratch, files.folder};
  if (launch.protocol.contains(protocol::kSharedDirVariable))
    own_folders.push_back(launch.protocol.at(protocol::kSharedDirVariable));
  protection::Policy policy = *launch.protection;
  policy.task_list = files.task_list();
  return protection::protected_command(std::move(command), policy, own_folders);
}

}  // namespace trawl::runner
