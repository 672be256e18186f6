#include "orchestrator/scheduler/rank_launch.h"

#include <fmt/format.h>

#include "orchestrator/spec/site/job_template.h"

namespace trawl::scheduler {

std::string rank_launch(const std::string& launcher, const RankRules& rules, const Resources& resources) {
  if (resources.ranks() == 1 || launcher == launcher::kNone) return "";
  const bool by_torchrun = launcher.empty() || launcher == launcher::kTorchrun;
  const std::string program = !by_torchrun           ? launcher
                              : resources.nodes == 1 ? launcher::kTorchrun
                                                     : rules.node_launcher;
  std::string options;
  if (const auto found = rules.options.find(program); found != rules.options.end()) {
    for (const auto& option : found->second) options += " " + spec::shell_quote(option);
  }
  if (program == launcher::kTorchrun)
    return fmt::format("torchrun --standalone --nproc-per-node={}{} --no-python ", resources.ranks(),
                       options);
  const bool by_srun = program == launcher::kSrun;
  return fmt::format(
      "export MASTER_ADDR=$(hostname) MASTER_PORT=$((20000 + RANDOM % 10000)) WORLD_SIZE={0} "
      "LOCAL_WORLD_SIZE={1}\n"
      "{2}{3} bash -c 'export RANK={4}; LOCAL_RANK={5} exec \"$@\"' rank \\\n  ",
      resources.ranks(), resources.ranks_per_node,
      by_srun ? fmt::format("srun --cpus-per-task={}", resources.cpus)
              : fmt::format("mpiexec -n {}", resources.ranks()),
      options, by_srun ? "$SLURM_PROCID" : "${PMI_RANK:-$OMPI_COMM_WORLD_RANK}",
      by_srun ? "$SLURM_LOCALID" : "${PMI_LOCAL_RANK:-${MPI_LOCALRANKID:-$OMPI_COMM_WORLD_LOCAL_RANK}}");
}

}  // namespace trawl::scheduler
