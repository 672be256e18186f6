#include "orchestrator/plan/estimate.h"
#include "orchestrator/scheduler/job_script.h"
#include "tests/orchestrator/simulation.h"

namespace trawl {
namespace {

std::string script_of_first_job(const std::string& sweep, const std::string& site) {
  const Simulation run(sweep, site);
  return scheduler::render_job_script(run.sweep, run.sweep.clusters[0], run.job().plan, JobFolder("/job"),
                                      "true");
}

TEST(Distributed, EachSizeWaitsForAJobOfItsOwnUnlessTheAllocationIsTheSame) {
  const std::string sweep =
      "stages: [{gpus: fast, sweep: {nodes: [1, 2], gpus_per_node: [1, 4], cpus: [1, 2]}}]";
  const auto gpus_of_jobs = [&](const std::string& site) {
    const Simulation run(sweep, site);
    std::vector<int> gpus;
    for (const auto& job : run.snapshot().jobs) gpus.push_back(job.plan.gpu_count);
    return gpus;
  };
  EXPECT_THAT(gpus_of_jobs(kLabSite), ElementsAre(1, 4, 2, 8));
  EXPECT_THAT(
      gpus_of_jobs("{name: lab, scheduler: slurm, whole_node: true, gpus: {fast: {count: 4, cpus: 8}}}"),
      ElementsAre(4, 8));
  EXPECT_THAT(gpus_of_jobs("{name: lab, scheduler: slurm, gpus: {fast: {sizes: [1, 4]}}}"),
              ElementsAre(1, 4, 8, 8));
}

TEST(Distributed, ScriptsAskForWhatAllRanksOfANodeNeed) {
  const std::string sweep =
      "resources: {nodes: 2, gpus_per_node: 4, cpus: 3, mem: 1G}\nstages: [{gpus: fast}]";
  EXPECT_THAT(
      script_of_first_job(sweep, "{name: lab, scheduler: slurm, gpu_request: gpus, gpus: {fast: }}"),
      AllOf(HasSubstr(
                "--nodes=2\n#SBATCH --ntasks=8\n#SBATCH --ntasks-per-node=4\n#SBATCH --cpus-per-task=3\n"),
            HasSubstr("--mem=4096M\n"), HasSubstr("--gpus-per-node=fast:4\n")));
  EXPECT_THAT(script_of_first_job(sweep, "{name: lab, scheduler: pbs, gpus: {fast: }}"),
              HasSubstr("select=2:ncpus=12:mpiprocs=4:ngpus=4:mem=4096mb\n"));
}

TEST(Distributed, EveryGpuCountsInTheEstimateAndTheBudget) {
  const std::string sweep = "resources: {nodes: 2, gpus_per_node: 4}\nstages: [{gpus: fast}]";
  // The trial is run twice.
  EXPECT_EQ(plan::estimate_stages(load(kAnyProgram + sweep).sweep)[0].gpu_seconds, 2 * 8 * 60);
  EXPECT_EQ(Simulation("max_gpu_hours: 0.4\n" + sweep).job().plan.walltime, 3 * 60);
}

TEST(Distributed, ASizeThatOneOfAllTypesCannotGiveIsSkipped) {
  Simulation run("stages: [{gpus: all, resources: {gpus_per_node: 4}}]",
                 "{name: lab, scheduler: slurm, gpus: {fast: , slow: {per_node: 2}, a100_1g.5gb: }}");
  run.run_to_the_end([](const auto&) { return 1; });
  EXPECT_THAT(run.column("state"), ElementsAre("done", "skipped", "skipped"));
}

TEST(Distributed, AGlobalBatchThatAWinningSizeDoesNotDivideIsSkipped) {
  Simulation run("stages: [{sweep: {nodes: [3]}}, {sweep: {global_batch_size: [64, 96]}}]");
  run.run_to_the_end([](const auto&) { return 1; });
  EXPECT_THAT(run.column("state"), ElementsAre("done", "skipped", "done"));
}

TEST(Distributed, MistakesAreNamed) {
  const std::string site =
      "{name: lab, scheduler: pbs, max_nodes: 2000, gpus: {fast: {per_node: 2}}, partitions: [{name: p, "
      "max_nodes: 4}]}";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"stages: [{params: {global_batch_size: 64}, sweep: {nodes: [2, 3]}}]",
       "64 does not divide among 3 ranks"},
      {"params: {global_batch_size: 64, batch_size: 8}", "keep one"},
      {"stages: [{gpus: fast, resources: {gpus_per_node: 3}}]", "a node of lab has 2 fast"},
      {"resources: {nodes: 5}", "'p' allows 4 nodes"},
      {"resources: {nodes: 2001}", "lab allows 2000 nodes"},
      {"resources: {nodes: 2000, ranks_per_node: 2}", "above the limit of 2048"},
      {"resources: {nodes: 0}", "a whole number from 1"},
      {"params: {launcher: srun}", "lab has no srun"},
      {"params: {launcher: torchrn}", "the closest is 'torchrun'"},
      {"stages: [{search: adaptive, sweep: {nodes: [1, 2]}}]", "cannot sweep 'resources.nodes'"},
      {"env: {WANDB_API_KEY: abc}", "is a secret"}};
  for (const auto& [keys, message] : cases)
    EXPECT_THAT(complaint_of([&, &keys = keys] { load(kAnyProgram + keys, {}, site); }), HasSubstr(message))
        << keys;
  EXPECT_THAT(complaint_of([] { load("workload: {command: [sh], variants: {framwork: {ddp: {}}}}"); }),
              HasSubstr("no stage sets or sweeps"));
  EXPECT_THAT(complaint_of([] { load(kAnyProgram, {}, "{scheduler: pbs, gpus: {a: {cpu_map: [7-0]}}}"); }),
              HasSubstr("not a range of CPUs"));
  EXPECT_EQ(complaint_of([] {
              load(kAnyProgram +
                   "stages: [{sweep: {global_batch_size: [64, 96], nodes: [2, 3]}, exclude: [{nodes: 3, "
                   "global_batch_size: 64}]}]");
            }),
            "");
}

}  // namespace
}  // namespace trawl
