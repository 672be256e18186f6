#include <gtest/gtest.h>

#include "orchestrator/scheduler/traits/traits.h"

namespace trawl::scheduler {
namespace {

constexpr std::int64_t kGibibytes = std::int64_t{1} << 30;

// The lines between the first and the command.
std::string rewritten(const Traits& traits, const std::string& directives,
                      const std::function<void(JobRequest&)>& change, const Strings& options = {}) {
  const std::string head = "#!/bin/bash\n", tail = "python train.py";
  const SubmittedScript script{"job.sh", head + directives + tail, options};
  JobRequest wanted = traits.script->read(script);
  change(wanted);
  const std::string text = traits.script->rewrite(script, wanted);
  EXPECT_TRUE(text.starts_with(head) && text.ends_with(tail)) << text;
  return text.substr(head.size(), text.size() - head.size() - tail.size());
}

void advise_l40s(JobRequest& job) {
  job.gpu_type = "l40s";
  job.gpus_per_node = std::max(1, job.gpus_per_node);
  job.cpus = 6;
  job.mem_per_node = 12 * kGibibytes;
  job.time = 26 * 3600;
}

TEST(ScriptRewriting, DirectivesThatNeedNoChangeStay) {
  const std::string slurm = "#SBATCH  -c 04 --mem=16384  --gres gpu # why\n#SBATCH -t1:0:0 -p 'long' -w n1\n";
  EXPECT_EQ(rewritten(slurm_traits(), slurm, [](JobRequest&) {}), slurm);
  const std::string pbs = "#PBS -l select=ncpus=4:mem=1024mb,walltime=60:00 -q debug\n";
  EXPECT_EQ(rewritten(pbs_traits(), pbs, [](JobRequest&) {}), pbs);
}

TEST(ScriptRewriting, ChangedSlurmDirectivesKeepTheirSpelling) {
  for (const auto& [before, after] : std::map<std::string, std::string>{
           {"#SBATCH -c4 --gres gpu:v100:1,lscratch:9 --mem=8gb -t 60 # why\n",
            "#SBATCH -c6 --gres gpu:l40s:1,lscratch:9 --mem=12gb -t 1560 # why\n"},
           {"#SBATCH -G 2 --cpus-per-gpu=2\n#SBATCH \"--mem-per-gpu=900\" --time=0-01\n",
            "#SBATCH -G l40s:2 --cpus-per-gpu=3\n#SBATCH \"--mem-per-gpu=6144\" --time=1-02:00:00\n"},
           {"#SBATCH -n2 --tres-per-task=cpu=2,gres/gpu=1 --mem-per-cpu=4G -t 1:00:00\n",
            "#SBATCH -n2 --tres-per-task=gres/gpu:l40s=1,cpu=6 --mem-per-cpu=1G -t 26:00:00\n"},
           {"# none\n",
            "#SBATCH --gpus-per-node=l40s:1\n#SBATCH --cpus-per-task=6\n#SBATCH --mem=12G\n"
            "#SBATCH --time=26:00:00\n# none\n"}})
    EXPECT_EQ(rewritten(slurm_traits(), before, advise_l40s), after);
}

TEST(ScriptRewriting, AJobThatNeedsNoGpuLosesWhatCountsOnOne) {
  const auto on_cpu = [](JobRequest& job) {
    job.gpus_per_node = 0;
    job.constraint.clear();
  };
  EXPECT_EQ(rewritten(slurm_traits(), "#SBATCH --gpus-per-task=1\n#SBATCH -A lab -C volta --mem-per-gpu=2G\n",
                      on_cpu),
            "#SBATCH -A lab\n#SBATCH --mem=2G\n");
}

TEST(ScriptRewriting, OptionsOfTheSubmittingLineMoveIntoTheScript) {
  EXPECT_EQ(rewritten(slurm_traits(), "#SBATCH -c 2\n", [](JobRequest&) {}, {"-c", "8", "-t5"}),
            "#SBATCH -c 8\n#SBATCH --time=00:05:00\n");
}

TEST(ScriptRewriting, PbsResourcesChangeWhereTheyStand) {
  const auto advise = [](JobRequest& job) {
    advise_l40s(job);
    if (!job.select.empty()) job.select = {"gpu_model=l40s"};
  };
  for (const auto& [before, after] : std::map<std::string, std::string>{
           {"#PBS -l select=2:ncpus=4:ngpus=1:gpu_model=v100,walltime=1:00:00\n",
            "#PBS -l select=2:ncpus=6:ngpus=1:mem=12gb:gpu_model=l40s,walltime=26:00:00\n"},
           {"#PBS -l ncpus=4,mem=2gb\n",
            "#PBS -l ncpus=6,mem=12gb\n#PBS -l ngpus=1\n#PBS -l walltime=26:00:00\n"},
           {"#PBS -l nodes=1:ppn=2:gpus=1 -l walltime=60\n",
            "#PBS -l nodes=1:ppn=6:gpus=1 -l walltime=26:00:00\n#PBS -l mem=12gb\n"}})
    EXPECT_EQ(rewritten(pbs_traits(), before, advise), after);
}

}  // namespace
}  // namespace trawl::scheduler
