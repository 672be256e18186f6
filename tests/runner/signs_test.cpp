#include "tests/support.h"
#include "worker/runner/process/scheduler_variables.h"
#include "worker/runner/trial/output_signs.h"
#include "worker/runner/trial/silence.h"

namespace trawl::runner {
namespace {

TEST(OutputSigns, OnlyTheFinalErrorShowsALackOfMemory) {
  for (const char* log :
       {"torch.OutOfMemoryError: CUDA out of memory.\ncleaning up", "MemoryError",
        "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc",
        "[rank1]: RuntimeError: CUDA error: out of memory\ntorch.distributed.ChildFailedError:\n===",
        "jaxlib.XlaRuntimeError: RESOURCE_EXHAUSTED: while allocating", "cudaMalloc failed: out of memory"})
    EXPECT_TRUE(final_memory_error(printed_lines(log))) << log;
  for (const char* log :
       {"Lower the batch if you run out of memory\nKeyError: 'label'",
        "RuntimeError: CUDA out of memory; retrying\nValueError: no",
        "ValueError: bad size; if you run out of memory, halve it",
        "error: see the notes if you run out of memory", "out of memory checks are on\nbye", ""})
    EXPECT_FALSE(final_memory_error(printed_lines(log))) << log;
}

TEST(OutputSigns, AFallbackToTheCpuIsNoNeedForAGpu) {
  for (const char* log : {"RuntimeError: No CUDA GPUs are available", "This script requires a GPU",
                          "  assert torch.cuda.is_available()\n  ^^^^\nAssertionError"})
    EXPECT_TRUE(ends_for_lack_of_gpu(printed_lines(log))) << log;
  for (const char* log : {"CUDA is not available, using the CPU\nKeyError: 'label'", ""})
    EXPECT_FALSE(ends_for_lack_of_gpu(printed_lines(log))) << log;
}

TEST(OutputSigns, TheSuggestedPatternReadsThePrintedRate) {
  const std::map<std::string, std::string> suggestions = {
      {"step 3, loss = 0.5 (412.5 examples/sec; 0.3 sec/batch)", R"(samples_per_s: "{} examples/sec")"},
      {"loss 0.3 img/s: 200", R"(samples_per_s: "img/s: {}")"},
      {"SPS: 1812", R"(samples_per_s: "SPS: {}")"},
      {" 10%|#  | 5/50 [00:01<00:09, \x1b[1m4.91it/s\x1b[0m]\r", R"(steps_per_s: "{}it/s")"},
      {"iter 5: 1.25 s/iter", R"(step_s: "{} s/iter")"},
      {"step 5 | 9000 tokens/s", R"(samples_per_s: "{} tokens/s")"},
      {"epoch 5 took 3 s", ""}};
  for (const auto& [line, entry] : suggestions)
    EXPECT_EQ(suggest_rate_pattern(printed_lines(line)).value_or(""), entry) << line;
}

// When a program that shows those signs every five seconds is given up, or 0.
double given_up_after(Startup startup, const Strings& lines, std::optional<double> bytes_per_s) {
  SilenceWatch watch;
  for (int seconds = 5; seconds <= 600; seconds += 5) {
    const auto bytes = bytes_per_s ? std::optional(*bytes_per_s * seconds) : std::nullopt;
    if (watch.look({static_cast<double>(seconds), startup, lines, bytes})) return seconds;
  }
  return 0;
}

TEST(Silence, TrainingThatIsNotSeenAndIdlenessAreCutShort) {
  EXPECT_EQ(given_up_after(Startup::kSilent, {"step 7 loss 0.3"}, 1e7), 65);
  EXPECT_EQ(given_up_after(Startup::kAwaitsOptimizer, {"{'loss': 0.3}"}, std::nullopt), 65);
  EXPECT_EQ(given_up_after(Startup::kSilent, {}, 10), 120);
}

TEST(Silence, SlowStartersAreLeftAlone) {
  EXPECT_EQ(given_up_after(Startup::kSilent, {}, 1e6), 0);
  EXPECT_EQ(given_up_after(Startup::kSilent, {}, std::nullopt), 0);
  EXPECT_EQ(given_up_after(Startup::kSilent, {"Map: 10% 900 examples/s"}, 0), 0);
  EXPECT_EQ(given_up_after(Startup::kAwaitsOptimizer, {}, 0), 0);
  EXPECT_EQ(given_up_after(Startup::kAwaitsStep, {"Epoch 0: compiling"}, 0), 0);
}

TEST(SlurmVariables, AllCountsOfCpusAreLoweredTogetherAndNoneIsRaised) {
  const Environment job = {{"SLURM_CPUS_PER_TASK", "8"},
                           {"SLURM_CPUS_ON_NODE", "16"},
                           {"SLURM_JOB_CPUS_PER_NODE", "16(x2),32"},
                           {"SLURM_TRES_PER_TASK", "cpu=8,gres/gpu=1"}};
  Environment environment = job;
  lower_cpu_variables(environment, 32, 64);
  EXPECT_EQ(environment, job);
  lower_cpu_variables(environment, 2, 4);
  EXPECT_EQ(environment, (Environment{{"SLURM_CPUS_PER_TASK", "2"},
                                      {"SLURM_CPUS_ON_NODE", "4"},
                                      {"SLURM_JOB_CPUS_PER_NODE", "4(x2),4"},
                                      {"SLURM_TRES_PER_TASK", "cpu=2,gres/gpu=1"}}));
}

}  // namespace
}  // namespace trawl::runner
