// What Slurm, PBS and nvidia-smi print. Every reader of a scheduler gets every input.
#include <cmath>

#include "common/error.h"
#include "orchestrator/scheduler/discover.h"
#include "orchestrator/scheduler/pbs/pbs_output.h"
#include "orchestrator/scheduler/pbs/pbs_site.h"
#include "orchestrator/scheduler/slurm/slurm_output.h"
#include "orchestrator/scheduler/slurm/slurm_site.h"
#include "orchestrator/spec/site/this_machine.h"
#include "orchestrator/spec/yaml/document.h"
#include "tests/fuzz/targets.h"
#include "tests/orchestrator/samples.h"

namespace trawl::fuzz {
namespace {

const spec::Site kSiteWithGpus{.name = "lab",
                               .gpus = {{.name = "a100", .gres = "a100", .count = 4},
                                        {.name = "big", .constraint = "80gb", .select = "gpu_model=a100"}},
                               .cpu_on = "a100"};
constexpr scheduler::Period kAllTime{0, 2e9};

bool is_sane_time(std::optional<double> seconds) { return !seconds || (*seconds >= 0 && *seconds < 1e12); }

void check_submissions(scheduler::Submission (*read)(const CommandResult&), const std::string& text) {
  CommandResult result{.output = text};
  const scheduler::Submission submission = read(result);
  require((submission.result == scheduler::Submission::Result::kAccepted) == !submission.id.empty(),
          "an accepted job has an id");
  std::swap(result.output, result.errors);
  result.status.code = 1;
  read(result);
}

void check_statuses(const std::vector<scheduler::JobStatus>& statuses) {
  for (const scheduler::JobStatus& status : statuses) {
    require(!status.attempts.empty(), "a job has an attempt");
    for (const store::AttemptObserved& one : status.attempts) {
      require(one.attempt >= 1, "attempts count from 1");
      for (const auto time : {one.submitted, one.eligible, one.started, one.ended, one.expected_start})
        require(is_sane_time(time), "an attempt's time is a date");
    }
  }
}

void check_waits(const store::Waits& waits) {
  for (const store::Wait& wait : waits) {
    require(is_sane_time(wait.seconds) && is_sane_time(wait.walltime_s) && is_sane_time(wait.run_s),
            "a past job's times are durations");
    require(wait.nodes >= 1 && wait.gpu_count >= 0, "a past job's sizes are counts");
  }
}

void parse_slurm(const std::string& input) {
  check_submissions(scheduler::read_sbatch, input);
  scheduler::read_start_estimate(input);
  auto queue = scheduler::read_squeue(input);
  const auto accounting = scheduler::read_sacct(input);
  check_statuses(accounting);
  scheduler::merge_accounting(queue, accounting);
  check_statuses(queue);
  check_waits(scheduler::read_slurm_history(input, kSiteWithGpus, kAllTime));
  spec::parse_document(scheduler::describe_slurm_site(input), {"site.yaml"});
}

void parse_pbs(const std::string& input) {
  check_submissions(scheduler::read_qsub, input);
  check_statuses(scheduler::read_qstat(input));
  check_waits(scheduler::read_pbs_history(input, kSiteWithGpus, kAllTime));
  spec::parse_document(scheduler::describe_pbs_site(input, input, "workq"), {"site.yaml"});
}

void parse_gpus(const std::string& input) {
  for (const spec::GpuType& type : spec::parse_gpu_listing(input, std::nullopt))
    require(type.memory.value_or(0) >= 0, "a GPU's memory is a size");
}

Strings captured_output(const std::string& scheduler) {
  Strings seeds;
  for (const fs::path& file : fs::directory_iterator(fs::path(TRAWL_SAMPLES) / scheduler)) {
    for (const Sample& sample : read_samples(file))
      seeds.push_back(sample.result.output + sample.result.errors);
  }
  return seeds;
}

}  // namespace

Targets scheduler_targets() {
  return {{"slurm", parse_slurm, [] { return captured_output("slurm-22.05"); }},
          {"pbs", parse_pbs, [] { return captured_output("openpbs-23.06"); }},
          {"nvidia-smi", parse_gpus, [] {
             return Strings{"0, GPU-1a, 81920, NVIDIA A100-SXM4-80GB\n1, GPU-2b, [N/A], Quadro RTX 8000\n"};
           }}};
}

}  // namespace trawl::fuzz
