#include "worker/runner/trial/verdict.h"

#include <csignal>

#include "tests/support.h"
#include "worker/runner/ranks/job_events.h"
#include "worker/runner/trial/file_tail.h"

namespace trawl::runner {
namespace {

std::string steps(int count) {
  std::string lines;
  for (int i = 0; i < count; ++i)
    lines += R"({"event": "step", "samples": 10, "seconds": 0.1, "phases": {"data_wait": 0.02}})"
             "\n";
  return lines;
}

TrialEnded verdict_on(const std::string& events, const Ending& ending = {}, Mode mode = Mode::kTrain) {
  const TemporaryFolder folder;
  write_file(folder.path() / "events", events);
  Reported reported;
  JobEvents job(1, false, true, reported);
  FileTail tail(folder.path() / "events");
  for (std::string lines; !(lines = tail.read()).empty();) job.take(0, lines);
  job.merge(true);
  return judge({.mode = mode}, reported, ending);
}

TEST(Verdict, UnknownEventsBlankLinesAndATornLastLineAreIgnored) {
  const TrialEnded result = verdict_on("{\"event\": \"future\"}\r\n\n" + steps(20) + R"({"event": "st)");
  EXPECT_EQ(result.state, TrialState::kDone);
  EXPECT_NEAR(result.rate.value().value, 100, 1e-9);
  EXPECT_NEAR(result.measurements.at("phase.data_wait"), 0.02, 1e-9);
  EXPECT_THAT(result.flags, IsEmpty());
}

TEST(Verdict, ABrokenLineFailsTheTrialAndIsNamed) {
  for (const std::string& line :
       Strings{"step 1", "[1]", R"({"event": "step", "samples": 1})",
               R"({"event": "step", "samples": -1, "seconds": 1})",
               R"({"event": "step", "samples": 1, "seconds": NaN})", std::string(5000, '['),
               std::string(2 << 20, 'x'),
               dump(Json{{"event", "start"}, {"provenance", {{"long", std::string(100'000, 'x')}}}})}) {
    const TrialEnded result = verdict_on(steps(2) + line + "\n" + steps(20));
    EXPECT_EQ(result.state, TrialState::kFailed);
    EXPECT_THAT(*result.cause, HasSubstr("line 3 of $TRAWL_EVENTS"));
  }
}

TEST(Verdict, AMetricThatIsNoNumberIsUnknownAndTheRateStands) {
  const TrialEnded result = verdict_on(steps(20) + R"({"event": "metric", "name": "norm", "value": 2})"
                                                   "\n"
                                                   R"({"event": "metric", "name": "norm", "value": NaN})"
                                                   "\n");
  EXPECT_EQ(result.state, TrialState::kDone);
  EXPECT_FALSE(result.measurements.contains("norm"));
}

TEST(Verdict, ABareNanIsMendedOnlyOutsideStrings) {
  const TrialEnded result = verdict_on(
      steps(20) + R"({"event": "metric", "name": "NaN_count", "value": 2})"
                  "\n"
                  R"({"event": "metric", "name": "NaN_count", "value": NaN})"
                  "\n"
                  R"({"event": "start", "provenance": {"note": "\"NaN\" -Infinity", "x": -Infinity}})"
                  "\n");
  EXPECT_FALSE(result.measurements.contains("NaN_count"));
  EXPECT_EQ(result.provenance, (Json{{"note", R"("NaN" -Infinity)"}, {"x", nullptr}}));
}

TEST(Verdict, ExitZeroWithoutStepsIsNoResult) {
  EXPECT_THAT(*verdict_on("").cause, HasSubstr("reported no steps"));
  EXPECT_THAT(*verdict_on(steps(1)).cause, HasSubstr("never left warm-up"));
}

TEST(Verdict, ACrashFailsTheTrialOnlyBeforeTheStop) {
  const TrialEnded crashed =
      verdict_on(steps(20), {.status = {.code = 1}, .end_of_log = "Traceback\nValueError: no\n"});
  EXPECT_EQ(crashed.cause, "it exited with status 1: ValueError: no");
  EXPECT_FALSE(crashed.rate);
  EXPECT_EQ(verdict_on(steps(20), {.stop = Stop::kEnough, .status = {.code = 1}}).state, TrialState::kDone);
}

TEST(Verdict, OutOfMemoryIsToldFromOtherFailures) {
  EXPECT_EQ(verdict_on(R"({"event": "error", "kind": "oom", "message": "full"})"
                       "\n")
                .state,
            TrialState::kOutOfMemory);
  EXPECT_EQ(verdict_on("", {.status = {.code = 1},
                            .end_of_log = "torch.OutOfMemoryError: CUDA out of memory.\ncleaning up\n"})
                .state,
            TrialState::kOutOfMemory);
  EXPECT_EQ(verdict_on("", {.status = {.signal = SIGKILL}, .kernel_ran_out_of_memory = true}).state,
            TrialState::kOutOfMemory);
  EXPECT_EQ(verdict_on("", {.status = {.signal = SIGKILL}}).state, TrialState::kFailed);
}

TEST(Verdict, StepTimesThatOurOwnClockContradictsAreFlagged) {
  EXPECT_THAT(verdict_on(steps(100)).flags, ElementsAre("clock_mismatch"));
}

std::string line_of(const Json& event) { return dump(event) + "\n"; }

TEST(Verdict, AModeThatTheWorkloadLacksIsSkipped) {
  EXPECT_EQ(verdict_on(line_of({{"event", "error"}, {"kind", "unsupported"}})).state, TrialState::kSkipped);
}

TEST(Verdict, OnlyTheLastLossOfRealTrainingMustBeFinite) {
  const auto loss = [](const Json& value) {
    return line_of({{"event", "metric"}, {"name", "loss"}, {"value", value}});
  };
  EXPECT_THAT(verdict_on(steps(20) + loss(2) + loss(nullptr)).flags, ElementsAre("diverged"));
  EXPECT_EQ(verdict_on(steps(20) + loss(nullptr) + loss(2)).state, TrialState::kDone);
  EXPECT_EQ(verdict_on(steps(20) + loss(nullptr), {}, Mode::kSynthetic).state, TrialState::kDone);
}

TEST(Verdict, ARestartForgetsTheStepsOfEveryRankButStillCountsThem) {
  std::string probes;
  for (int i = 0; i < 1500; ++i) probes += line_of({{"event", "step"}, {"samples", 999}, {"seconds", 0.1}});
  Reported reported;
  JobEvents job(2, true, true, reported);
  for (const std::string& lines : {probes, line_of({{"event", "restart"}}) + steps(20)}) {
    for (int rank : {0, 1}) {
      job.take(rank, lines);
      job.merge();
    }
  }
  job.merge(true);
  EXPECT_NEAR(judge({}, reported, {}).rate.value().value, 200, 1e-9);
  EXPECT_EQ(reported.steps.reported_steps(), 20);
  EXPECT_EQ(job.step_events(), 1520);
}

TEST(Verdict, AnOptimizerStepMayBeAFlagOrACount) {
  for (bool is_count : {false, true}) {
    std::string events;
    for (int i = 0; i < 39; ++i) {
      events += line_of({{"event", "step"},
                         {"samples", 1},
                         {"seconds", i % 4 == 3 ? 0.037 : 0.001},
                         {"optimizer_step", is_count ? Json((i + 1) / 4) : Json(i % 4 == 3)}});
    }
    const TrialEnded result = verdict_on(events);
    EXPECT_NEAR(result.rate.value().value, 100, 1e-6);
    EXPECT_NEAR(result.measurements.at("step_s"), 0.01, 1e-9);
  }
}

TEST(Verdict, StartEventsAddUpAndFiguresAreDerivedFromThem) {
  const TrialEnded result =
      verdict_on(line_of({{"event", "start"}, {"mode", "train"}, {"provenance", {{"a", 1}}}}) +
                 line_of({{"event", "start"},
                          {"epoch_samples", 500},
                          {"provenance", {{"b", 2}}},
                          {"params", {{"batch_size", 10}}}}) +
                 line_of({{"event", "metric"}, {"name", "flops_per_sample"}, {"value", 3}}) +
                 line_of({{"event", "metric"}, {"name", "peak_flops"}, {"value", 1000}}) + steps(20));
  EXPECT_EQ(dump(result.provenance), R"({"a":1,"b":2})");
  EXPECT_EQ(result.used["batch_size"], 10);
  EXPECT_NEAR(result.measurements.at("epoch_s"), 5, 1e-9);
  EXPECT_NEAR(result.measurements.at("peak_flops_share"), 0.3, 1e-9);
}

TEST(Verdict, NothingInfiniteIsRecorded) {
  std::string instant;
  for (int i = 0; i < 20; ++i) instant += line_of({{"event", "step"}, {"samples", 1}, {"seconds", 1e-320}});
  EXPECT_THAT(*verdict_on(instant).cause, HasSubstr("too large or small"));
  TrialEnded result =
      verdict_on(line_of({{"event", "metric"}, {"name", "flops_per_sample"}, {"value", 1e308}}) + steps(20));
  add_usage(result, {});
  EXPECT_EQ(result.state, TrialState::kDone);
  EXPECT_NO_THROW(Json::parse(dump(Json(result))).get<TrialEnded>());
}

TEST(Verdict, FieldsOfTheWrongTypeAreLeftOut) {
  const TrialEnded result = verdict_on(
      line_of({{"event", "profile"}, {"file", 1}, {"operators", "none"}}) +
      line_of({{"event", "start"}, {"prefetch", "many"}, {"epoch_samples", -1}, {"params", 1}}) + steps(20));
  EXPECT_EQ(result.state, TrialState::kDone);
  EXPECT_THAT(result.profile["operators"], IsEmpty());
}

TEST(Verdict, AModeOtherThanTrainMustBeConfirmed) {
  EXPECT_THAT(verdict_on(steps(20), {}, Mode::kNoop).flags, ElementsAre("unconfirmed"));
  EXPECT_THAT(verdict_on(R"({"event": "start", "mode": "noop"})"
                         "\n" +
                             steps(20),
                         {}, Mode::kNoop)
                  .flags,
              IsEmpty());
  EXPECT_EQ(verdict_on(R"({"event": "start", "mode": "train"})"
                       "\n" +
                           steps(20),
                       {}, Mode::kNoop)
                .state,
            TrialState::kFailed);
}

}  // namespace
}  // namespace trawl::runner
