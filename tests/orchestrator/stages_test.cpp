#include "orchestrator/analysis/results/best.h"
#include "tests/orchestrator/simulation.h"

namespace trawl {
namespace {

std::optional<double> rate_by_gpu(const store::TrialPlanned& trial) {
  return std::map<std::string, double>{{"cpu", 1}, {"slow", 80}, {"fast", 100}, {"third", 10}}.at(trial.gpu);
}

TEST(Stages, WinningValuesAccumulateButFixedOnesAndBaselinesHandNothingOn) {
  Simulation run(R"(
params: {a: 0}
resources: {cpus: [1, 2]}
stages:
- {name: start, baseline: true, gpus: slow, sweep: {z: [9]}}
- {name: one, sweep: {a: [1, 2]}, params: {only_here: 1}}
- {name: two, sweep: {b: [1, 2]}, params: {a: 7}}
- {name: three})");
  run.run_to_the_end([](const auto& trial) {
    return trial.resources.cpus * (1 + trial.params.value("a", 0) + trial.params.value("b", 0));
  });
  EXPECT_THAT(run.column("params", "three"), ElementsAre(R"({"a":2,"b":2})"));
  EXPECT_THAT(run.column("gpu", "three"), ElementsAre("cpu"));
  EXPECT_EQ(run.results("three")[0].resources.cpus, 2);
  EXPECT_EQ(run.results("start").size(), 1);
  EXPECT_EQ(run.cluster().state, store::SweepState::kDone);
}

TEST(Stages, EachGpuTypeStartsFromItsOwnWinner) {
  Simulation run("stages: [{gpus: [slow, fast], sweep: {x: [1, 2]}}, {name: next, gpus: all}]");
  run.run_to_the_end([](const auto& trial) {
    return *rate_by_gpu(trial) * ((trial.gpu == "slow") == (trial.params["x"] == 1) ? 2 : 1);
  });
  EXPECT_THAT(run.column("params", "next"), ElementsAre(R"({"x":1})", R"({"x":2})", R"({"x":2})"));
}

TEST(Stages, TheRecommendedGpuFinishesTheRealJobSoonestQueueIncluded) {
  const auto recommended = [](const std::string& work, double wait_for_fast) {
    Simulation run(work + "\nstages: [{gpus: [cpu, all]}, {name: tune}]");
    run.run_to_the_end(rate_by_gpu, {{"fast", wait_for_fast}});
    return run.column("gpu", "tune");
  };
  EXPECT_THAT(recommended("work: {samples: 1e5}", 3600), ElementsAre("slow"));
  EXPECT_THAT(recommended("work: {samples: 1e8}", 3600), ElementsAre("fast"));
  // A day's work takes the slower type 30 hours.
  EXPECT_THAT(recommended("", 3600), ElementsAre("fast"));
  EXPECT_THAT(recommended("", 5 * 3600), ElementsAre("fast", "slow"));
  EXPECT_THAT(recommended("", 12 * 3600), ElementsAre("slow"));
}

TEST(Stages, AStageWithNoWinnerEndsTheSweepWithItsCause) {
  Simulation run("stages: [{name: one, sweep: {x: [1, 2]}}, {name: two}]");
  run.run_to_the_end([](const auto&) { return std::nullopt; });
  EXPECT_EQ(run.cluster().message, "stage 'one' has no winner; 2 of 2 trials: it broke");
  EXPECT_THAT(run.results("two"), IsEmpty());
}

TEST(Stages, OneThatAnEarlierWinnerExcludesEntirelyHasNoWinner) {
  Simulation run("stages: [{sweep: {x: [1]}}, {sweep: {y: [1]}, exclude: [{x: 1}]}]");
  run.run_to_the_end(rate_by_gpu);
  EXPECT_EQ(run.cluster().state, store::SweepState::kFailed);
}

TEST(Stages, EqualNeedsShareOneJobAcrossStages) {
  Simulation run("stages: [{sweep: {x: {from: 1, to: 20}}}, {sweep: {y: [1, 2]}}, {resources: {cpus: 9}}]");
  run.run_to_the_end(rate_by_gpu);
  EXPECT_EQ(run.snapshot().last_job, 2);
}

TEST(Stages, AJobAsksForWhatItsTrialsNeedWithinTheLimit) {
  const std::string rest = "measure: {max_time: 1m}\ntrial_timeout: 5m\nresources: {time: 2h}\n";
  EXPECT_EQ(Simulation(rest + "stages: [{}]").job().plan.walltime, 8 * 60);
  EXPECT_EQ(Simulation(rest + "stages: [{repeats: 10}]").job().plan.walltime, 23 * 60);
  EXPECT_EQ(Simulation(rest + "stages: [{repeats: 100}]").job().plan.walltime, 7200);
}

TEST(Stages, AJobThatWasTurnedAwayKeepsItsReasonUntilItIsAccepted) {
  Simulation run("stages: [{}]");
  const auto reason_after = [&](store::SubmissionState submission,
                                const std::optional<std::string>& detail = {}) {
    run.record(
        store::SubmissionChanged{.job = run.job().plan.job, .submission = submission, .detail = detail});
    return store::list_jobs(run.database, {run.sweep.id, "lab"}).at(0).reason;
  };
  EXPECT_EQ(reason_after(store::SubmissionState::kUnsent, "the queue is full"), "the queue is full");
  EXPECT_EQ(reason_after(store::SubmissionState::kSending), "the queue is full");
  EXPECT_EQ(reason_after(store::SubmissionState::kAccepted), std::nullopt);
}

TEST(Stages, AGpuTypeWithTooLittleMemoryForTheMeasuredNeedIsSkipped) {
  Simulation run(
      "params: {batch_size: 64}\nstages: [{baseline: true, gpus: fast}, {name: next, gpus: all, sweep: "
      "{batch_size: [32, 64]}}]",
      "{name: lab, scheduler: slurm, gpus: {slow: {memory: 16G}, fast: {memory: 80G}, third: }}");
  run.start(run.job());
  run.measure(run.job().plan.job, run.trials_of(run.job())[0].trial, 100, {{"gpu_memory", 20e9}});
  run.decide();
  run.run_to_the_end(rate_by_gpu);
  EXPECT_THAT(run.column("state", "next"), ElementsAre("done", "skipped", "done", "done", "done", "done"));
  EXPECT_THAT(run.column("cause", "next")[1], HasSubstr("slow has 16G of memory"));
}

TEST(Stages, AStageWaitsForItsLeadersToBeMeasuredAgainUnlessTheirJobEnds) {
  for (bool job_survives : {true, false}) {
    Simulation run("stages: [{sweep: {x: [1, 2]}}]");
    const store::OpenJob job = run.job();
    const auto trials = run.trials_of(job);
    const auto report = [&](int trial, double rate, int number, bool more_to_come) {
      run.runner_writes(
          TrialStarted{.job = job.plan.job, .attempt = 1, .trial = trials[trial].trial, .run = number});
      TrialEnded ended{{.state = TrialState::kDone, .rate = Estimate{rate}, .run = number},
                       job.plan.job,
                       1,
                       trials[trial].trial};
      ended.more_to_come = more_to_come;
      run.runner_writes(ended);
      run.decide();
    };
    run.start(job);
    report(0, 90, 1, false);
    report(1, 100, 1, true);
    EXPECT_FALSE(run.snapshot().stages[0].decision);
    if (job_survives) {
      report(1, 50, 2, false);
    } else {
      run.leave(job, store::JobState::kNodeFailure);
    }
    EXPECT_EQ(run.snapshot().stages[0].decision.value().winners.at(0).chosen["x"], job_survives ? 1 : 2);
  }
}

TEST(Best, AProfiledStageNeitherCompetesNorHandsAnythingOn) {
  Simulation run("stages: [{name: plain}, {profile: true, sweep: {x: [9]}}, {name: after}]");
  run.run_to_the_end([](const auto& trial) { return trial.params.value("x", 1); });
  EXPECT_THAT(run.column("params", "after"), ElementsAre("{}"));
  EXPECT_EQ(analysis::best_results(run.database, run.sweep).at(0).rate.value().value, 1);
}

TEST(Best, NeverRanksOneModeAgainstAnotherAndNamesTheStage) {
  Simulation run(
      "stages: [{name: data, mode: noop, params: {boost: 999}}, {name: gpus, gpus: [cpu, slow, fast]}, "
      "{name: tune, sweep: {boost: [1, 2]}}]");
  run.run_to_the_end([](const auto& trial) { return *rate_by_gpu(trial) * trial.params.value("boost", 1); });
  Strings rows;
  for (const analysis::Best& best : analysis::best_results(run.database, run.sweep))
    rows.push_back(dump(Json{best.gpu, best.stage, best.rate.value().value}));
  EXPECT_THAT(rows,
              ElementsAre(R"(["fast","tune",200.0])", R"(["slow","gpus",80.0])", R"(["cpu","gpus",1.0])"));
}

TEST(Best, ALaterStageThatOnlyFoundWorseDoesNotHideTheBest) {
  Simulation run("stages: [{name: first, sweep: {x: [5]}}, {sweep: {x: [1, 2]}}]");
  run.run_to_the_end([](const auto& trial) { return trial.params["x"].template get<double>(); });
  EXPECT_EQ(analysis::best_results(run.database, run.sweep).at(0).stage, "first");
}

}  // namespace
}  // namespace trawl
