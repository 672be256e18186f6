#include "worker/runner/ranks/launchers.h"

#include <fmt/format.h>
#include <unistd.h>

#include "common/error.h"
#include "common/os/processes.h"
#include "worker/runner/ranks/link.h"

namespace trawl::runner {
namespace {

constexpr double kLauncherVersionTimeLimit = 30;

void append(Strings& words, const Strings& more) { words.insert(words.end(), more.begin(), more.end()); }

Strings options_for(const RankLayout& layout, const std::string& launcher) {
  return layout.options.contains(launcher) ? layout.options.at(launcher) : Strings{};
}

Strings srun_line(const RankLayout& layout, int per_node) {
  // Each agent binds its own rank, and the runner decides when the others are to end.
  return {launcher::kSrun,
          fmt::format("--nodes={}", layout.nodes),
          fmt::format("--ntasks={}", layout.nodes * per_node),
          fmt::format("--ntasks-per-node={}", per_node),
          fmt::format("--cpus-per-task={}", std::max(1, layout.node_cpus / per_node)),
          "--distribution=block",
          "--cpu-bind=none",
          "--kill-on-bad-exit=1",
          "--export=ALL"};
}

// Open MPI passes on only the variables that it is told to. These are each node's own.
bool belongs_to_node(const std::string& variable) {
  return variable.starts_with("SLURM") || variable.starts_with("PBS_") || variable == "HOSTNAME" ||
         variable == "_";
}

Strings mpiexec_line(const RankLayout& layout, int per_node, Environment& environment) {
  // Inside a Slurm job, mpiexec starts one helper on each node with srun, and the ranks inherit its CPUs.
  if (environment.contains("SLURM_JOB_ID")) {
    environment["SRUN_CPUS_PER_TASK"] = environment["SLURM_CPUS_PER_TASK"] = std::to_string(layout.node_cpus);
    environment["SLURM_CPU_BIND"] = "none";
    environment.erase("SLURM_TRES_PER_TASK");
  }
  // It would hand the first node's values to all.
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "SLURMD_NODENAME"}) {
    if (layout.nodes > 1) environment.erase(name);
  }
  const CommandResult version =
      run_command({{launcher::kMpiexec, "--version"}, environment, layout.folder}, kLauncherVersionTimeLimit);
  const std::string said = version.output + version.errors;
  Strings line = {launcher::kMpiexec, "-n", std::to_string(layout.nodes * per_node)};
  if (contains(said, "Open MPI") || contains(said, "OpenRTE")) {
    append(line, {"--map-by", fmt::format("ppr:{}:node", per_node), "--bind-to", "none", "--oversubscribe"});
    for (const auto& [name, value] : environment) {
      if (is_variable_name(name) && !belongs_to_node(name)) append(line, {"-x", name});
    }
  } else if (said.starts_with("mpiexec version")) {
    append(line, {"--ppn", std::to_string(per_node), "--cpu-bind", "none"});
  } else {
    // MPICH's Hydra, which Intel's is built on.
    append(line, {"-ppn", std::to_string(per_node)});
    environment.emplace("I_MPI_PIN", "off");
  }
  return line;
}

Strings torchrun_line(const RankLayout& layout) {
  Strings line = {launcher::kTorchrun,
                  fmt::format("--nnodes={}", layout.nodes),
                  fmt::format("--nproc_per_node={}", layout.per_node),
                  "--master_addr=" + (layout.nodes > 1 ? host_name() : "127.0.0.1"),
                  fmt::format("--master_port={}", Listener(true).port()),
                  "--max_restarts=0",
                  "--monitor_interval=0.2",
                  "--no_python"};
  append(line, options_for(layout, launcher::kTorchrun));
  return line;
}

// A launcher's own, since an outer launcher's are passed on too.
Strings rank_variables_of(const std::string& launcher) {
  Strings names(protocol::kRankVariables.begin(), protocol::kRankVariables.end());
  std::erase_if(names, [&](const std::string& name) {
    if (launcher == launcher::kSrun) return !name.starts_with("SLURM");
    return launcher == launcher::kMpiexec
               ? name.starts_with("SLURM") || name.starts_with("HOROVOD") || name == "RANK"
               : name != "RANK";
  });
  return names;
}

}  // namespace

RankLayout layout_of(const WorkItem& work, const TrialOrder& trial, const Program& program) {
  const RankRules& site = work.ranks.value();
  RankLayout layout{program.launcher,
                    site.node_launcher,
                    site.options,
                    trial.resources.nodes,
                    trial.resources.ranks_per_node,
                    std::max(trial.node_cpus, trial.resources.cpus * trial.resources.ranks_per_node),
                    program.environment,
                    work.cwd};
  for (const auto& [launcher, options] : work.launch.options) append(layout.options[launcher], options);
  return layout;
}

std::vector<Command> launcher_commands(const RankLayout& layout, Invitation invitation) {
  const bool is_torchrun = layout.launcher == launcher::kTorchrun;
  const std::string outermost = !is_torchrun ? layout.launcher : layout.nodes > 1 ? layout.node_launcher : "";
  invitation.rank_variables = rank_variables_of(layout.launcher);
  invitation.node_variables = rank_variables_of(outermost);
  Command command{.environment = layout.environment, .folder = layout.folder};
  command.environment[kInvitationVariable] = dump(Json(invitation));
  const int per_node = is_torchrun ? 1 : layout.per_node;
  if (outermost == launcher::kSrun) command.arguments = srun_line(layout, per_node);
  if (outermost == launcher::kMpiexec)
    command.arguments = mpiexec_line(layout, per_node, command.environment);
  append(command.arguments, options_for(layout, outermost));
  if (is_torchrun && layout.nodes > 1) append(command.arguments, {this_program(), kTorchrunOption});
  if (is_torchrun) append(command.arguments, torchrun_line(layout));
  append(command.arguments, {this_program(), kAgentOption});
  if (!layout.launcher.empty()) return {command};

  std::vector<Command> commands(layout.agents(), command);
  for (int rank = 0; rank < layout.agents(); ++rank)
    commands[rank].environment["RANK"] = std::to_string(rank);
  return commands;
}

int number_from_launcher(const Strings& variables) {
  for (const auto& name : variables) {
    if (const auto number = to_number(environment_variable(name).value_or("")))
      return static_cast<int>(*number);
  }
  throw Failure("the launcher did not set " + join(variables, " or "));
}

void become_torchrun(Strings arguments) {
  const Invitation invitation = Json::parse(environment_variable(kInvitationVariable).value_or("{}"));
  arguments.insert(arguments.begin() + 1,
                   fmt::format("--node_rank={}", number_from_launcher(invitation.node_variables)));
  become_program(std::move(arguments));
}

}  // namespace trawl::runner
