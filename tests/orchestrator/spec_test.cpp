
#include <set>

#include "orchestrator/plan/estimate.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/spec/site/this_machine.h"
#include "tests/orchestrator/sweep_files.h"

namespace trawl {
namespace {

std::vector<store::TrialPlanned> first_stage(const std::string& stage, const std::string& rest = "") {
  const spec::Sweep sweep = load(kAnyProgram + rest + "stages:\n- " + stage).sweep;
  return plan::expand_stage({sweep}, {});
}

std::string values_of(const std::string& values) {
  Json found = Json::array();
  for (const auto& trial : first_stage("sweep: {x: " + values + "}")) found.push_back(trial.params["x"]);
  return dump(found);
}

std::string mistakes_in(const std::string& sweep, const std::string& site = kLabSite) {
  return complaint_of([&] { plan::estimate_stages(load(sweep, {}, site).sweep); });
}

TEST(SweepFile, Ranges) {
  EXPECT_EQ(values_of("{from: 2, to: 32, times: 2}"), "[2,4,8,16,32]");
  EXPECT_EQ(values_of("{from: 2, to: 9, step: 3}"), "[2,5,8]");
  EXPECT_EQ(values_of("{from: 1, to: 3}"), "[1,2,3]");
  EXPECT_EQ(values_of("{from: 8, to: 2, step: -3}"), "[8,5,2]");
  EXPECT_EQ(values_of("{from: 0.1, to: 0.3, step: 0.1}"), "[0.1,0.2,0.3]");
  EXPECT_EQ(values_of("{from: 0, to: 1, count: 5}"), "[0.0,0.25,0.5,0.75,1.0]");
  EXPECT_EQ(values_of("{from: 1e-4, to: 1e-1, count: 4, log: true}"), "[0.0001,0.001,0.01,0.1]");
  EXPECT_EQ(values_of("{from: 10, to: 100, count: 3, log: true}"), "[10,32,100]");
}

TEST(SweepFile, ARangeThatNeverEndsIsRefused) {
  for (const char* range :
       {"{from: 1, to: 8, step: 0}", "{from: 1, to: 8, times: 1}", "{from: 0, to: 8, times: 2}",
        "{from: 8, to: 1, step: 1}", "{from: 1, to: 8, times: -2}", "{from: 1, to: 1e12}",
        "{from: 1, to: 8, step: 1, count: 3}", "{from: 1}"}) {
    EXPECT_THAT(mistakes_in(kAnyProgram + "stages:\n- sweep: {x: " + range + "}"),
                AllOf(HasSubstr("sweep.yaml:3:14: "), HasSubstr("range")))
        << range;
  }
}

TEST(SweepFile, ExponentsAreNumbersAndEqualOnesRunOnce) {
  EXPECT_EQ(values_of("[1e-3, 3e-4, 0.01, 0.001, 1e3]"), "[0.001,0.0003,0.01,1000]");
  EXPECT_EQ(values_of("['1', 007, no, true, 12:00:00, .nan, inf]"),
            R"(["1","007","no",true,"12:00:00",".nan","inf"])");
}

TEST(SweepFile, AClockTimeIsHoursQuotedOrNot) {
  for (const char* time : {"12:00:00", "'12:00:00'", "12h"}) {
    EXPECT_EQ(first_stage(std::string("resources:\n    time: ") + time)[0].resources.time, 43200) << time;
  }
}

TEST(SweepFile, PairsExclusionsRepeatsResourcesAndVariables) {
  const auto trials = first_stage(R"(
  sweep: {"layers, width": [[4, 256], [8, 512]], env.ALGO: [Ring, 1.10]}
  resources: {mem: {from: 1G, to: 2G, times: 2}}
  exclude: [{layers: 8, mem: 1G}]
  repeats: 2)");
  ASSERT_EQ(trials.size(), 12);
  EXPECT_EQ(trials[5].params, (Json{{"layers", 8}, {"width", 512}}));
  EXPECT_EQ(trials[5].env, (Json{{"ALGO", "1.10"}}));
  EXPECT_EQ(trials[5].resources.mem, std::int64_t{2} << 30);
  EXPECT_EQ(trials[11].configuration, trials[5].configuration);
  EXPECT_EQ(trials[11].repeat, 2);
}

TEST(SweepFile, ARandomSearchDrawsDistinctPointsFromAGridTooLargeToExpand) {
  const std::string grid = "sweep: {a: &r {from: 1, to: 1000}, b: *r, c: *r, d: *r}";
  EXPECT_THAT(mistakes_in(kAnyProgram + "stages:\n- " + grid), HasSubstr("1,000,000,000,000 configurations"));
  const auto draw = [&](int seed) {
    std::set<Json> points;
    for (const auto& trial :
         first_stage(fmt::format("{{search: random, trials: 50, seed: {}, {}}}", seed, grid)))
      points.insert(trial.params);
    return points;
  };
  EXPECT_EQ(draw(1).size(), 50);
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
}

TEST(SweepFile, EveryMistakeIsReportedAtOnceWithItsPlaceAndTheNearestName) {
  const std::string said = mistakes_in(R"(workload: {model: resnet5, dataset: {kind: synthetic}}
resources: {cpu: 4, mem: 32}
stages:
  - name: data
    mode: nop
    sweeep: {}
    sweep: {num_worker: [1], batch_size: [8, -1]}
)");
  for (const char* part :
       {"sweep.yaml:1:19: unknown model 'resnet5'; the closest is 'resnet50'",
        "sweep.yaml:2:13: unknown resource 'cpu'; the closest is 'cpus'",
        "sweep.yaml:2:26: '32' is not a size", "sweep.yaml:5:11: unknown mode 'nop'; the closest is 'noop'",
        "sweep.yaml:6:5: unknown key 'sweeep' in a stage; the closest is 'sweep'",
        "the closest is 'num_workers'", "sweep.yaml:7:46: expected a whole number"}) {
    EXPECT_THAT(said, HasSubstr(part));
  }
}

TEST(SweepFile, SlipsAreNamed) {
  const std::vector<std::pair<std::string, std::string>> slips = {
      {"", "a sweep is a mapping"},
      {"name: x", "needs 'workload'"},
      {"workload: {command: [sh, {{x}}]}", "in quotes"},
      {"workload: {command: sh | tee log}", "not run by a shell"},
      {"workload: {command: [sh], model: mlp}", "either a 'script', a 'command'"},
      {"workload: {command: [sh, '{{bach}}']}\nparams: {batch: 1}\nstages: [{}]", "the closest is 'batch'"},
      {kAnyProgram + "name: a\nname: b", "3:1: 'name' is given twice"},
      {kAnyProgram + "params: {batch:64}", "space after the colon"},
      {kAnyProgram + "---\nname: b", "second YAML document"},
      {kAnyProgram + "stages:\n- sweep:\n    x: 1, 2", "needs brackets"},
      {kAnyProgram + "stages: [{sweep: {x: []}}]", "no values"},
      {kAnyProgram + "stages: [{sweep: {x: [16 32]}}]", "commas between them: [16, 32]"},
      {kAnyProgram + "stages: [{sweep: {'x, y': [[1]]}}]", "list of 2 values"},
      {kAnyProgram + "stages: [{sweep: {x: [1]}, params: {x: 2}}]", "already set or swept"},
      {kAnyProgram + "stages: [{sweep: {x: [1, 2]}, exclude: [{x: 3}]}]", "never tries x=3"},
      {kAnyProgram + "stages: [{sweep: {xs: [1, 2]}, exclude: [{x: 1}]}]", "the closest is 'xs'"},
      {kAnyProgram + "stages: [{sweep: {x: [1]}, exclude: [{x: 1}]}]", "nothing to run"},
      {kAnyProgram + "stages: [{name: a}, {name: a}]", "two stages are named"},
      {kAnyProgram + "stages: [{gpus: [fats]}]", "the closest is 'fast'"},
      {kAnyProgram + "stages: [{gpus: 4}]", "not a count"},
      {kAnyProgram + "stages: [{gpus: recommended}]", "needs an earlier stage"},
      {kAnyProgram + "stages: [{gpus: all, repeats: 1000, sweep: {x: {from: 1, to: 500}}}]",
       "1,500,000 trials"},
      {kAnyProgram + "a: &a [*a]", "nested deeper"},
      {kAnyProgram + "a: " + std::string(10000, '['), "nested deeper"},
  };
  for (const auto& [sweep, cause] : slips)
    EXPECT_THAT(mistakes_in(sweep), HasSubstr(cause)) << sweep.substr(0, 200);
}

TEST(SweepFile, MistakesInHowToMeasureAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"workload: {command: [sh], metrics: {loss: 'loss'}}", "does not say where its number is"},
      {"workload: {command: [sh], metrics: {loss: '(['}}", "not a regular expression"},
      {"workload: {command: [sh], metrics: {loss: {} }}", "put it in single quotes"},
      {"workload: {command: [sh], metrics: {step_s: '{} s', samples_per_s: '{}/s'}}", "keep one"},
      {"workload: {command: [sh], reporter: {atach: false}}", "the closest is 'attach'"},
      {"workload: {model: mlp, dataset: synthetic, reporter: false}", "for a workload with a 'command'"},
      {"workload: {model: mlp, dataset: synthetic}\nprofile: cprofile", "for Python programs"},
      {kAnyProgram + "cache: cold", "workload.data"},
      {kAnyProgram + "cache: hot", "cold, warm"},
      {kAnyProgram + "profile: {active: 0}", "sweep.yaml:2:19"},
      {kAnyProgram + "stages: [{search: adaptive}]", "needs a 'sweep'"},
      {kAnyProgram + "stages: [{search: adaptive, repeats: 2, sweep: {x: [1, 2]}}]", "remove 'repeats'"},
      {kAnyProgram + "stages: [{search: adaptive, sweep: {batch_size: [1, max]}}]", "in a stage before it"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(mistakes_in(text), HasSubstr(message)) << text;
}

TEST(SweepFile, AProgramWithNoPlaceholderStartsFromItsOwnValuesAndItsBatchIsScaled) {
  const spec::LoadedSweep unchanged = load("workload: {command: [sh, train.py]}");
  EXPECT_THAT(unchanged.warnings, IsEmpty());
  EXPECT_THAT(section(unchanged.sweep.clusters[0].settings), IsEmpty());
  EXPECT_THAT(unchanged.sweep.stages[3].space.names(), ElementsAre("batch_scale"));
  const spec::Sweep told = load("workload: {command: [sh, train.py, '{{batch_size}}']}").sweep;
  EXPECT_THAT(told.stages[3].space.names(), ElementsAre("batch_size"));
}

TEST(SweepFile, OverridesReachKeysStagesAndNamesWithDots) {
  const spec::Sweep sweep = load(kAnyProgram, {"params.data.workers=3", "resources.mem=2G",
                                               "stages.tune.sweep.batch_scale=[1, 2]", "stages.0.repeats=4"})
                                .sweep;
  EXPECT_EQ(sweep.clusters[0].settings["data.workers"], 3);
  EXPECT_EQ(sweep.clusters[0].settings["resources.mem"], std::int64_t{2} << 30);
  EXPECT_EQ(sweep.stages[3].space.size(), 2);
  EXPECT_EQ(sweep.stages[0].repeats, 4);
  EXPECT_THAT(complaint_of([] { load(kAnyProgram, {"resources.cpus=many"}); }),
              HasSubstr("--set resources.cpus=many: expected a number"));
}

TEST(SweepFile, TheStandardProtocolSuitsTheSiteAndCanBePasted) {
  const spec::LoadedSweep standard = load(kAnyProgram + "resources: {cpus: 8}\nparams: {batch_size: 128}\n");
  EXPECT_THAT(*standard.standard_stages, AllOf(HasSubstr("num_workers: [1, 2, 4, 8, 16]"),
                                               HasSubstr("batch_size: [64, 128, 256, 512]")));
  EXPECT_EQ(Json(load(kAnyProgram + *standard.standard_stages).sweep.stages), Json(standard.sweep.stages));
}

TEST(SweepFile, WarnsOfAGpuThatIsSkipped) {
  EXPECT_THAT(load(kAnyProgram + "stages: [{gpus: [cpu, h100]}]").warnings,
              ElementsAre(HasSubstr("no GPU type 'h100'")));
}

TEST(SweepFile, AWarningThatHoldsForSeveralStagesIsGivenOnce) {
  const std::string stages =
      "resources: {cpus: 16}\nstages:\n- gpus: [a100, h100]\n- gpus: [a100, h100]\n- {}";
  EXPECT_THAT(
      load(kAnyProgram + stages, {}, "{scheduler: slurm, gpus: {a100: {cpus: 12}}}").warnings,
      ElementsAre(HasSubstr("no GPU type 'h100'"),
                  HasSubstr("sweep.yaml:4:3: warning: a trial asks for more than the share of one a100")));
}

TEST(SweepFile, ARandomSearchFindsTheFewThatAreNotExcluded) {
  std::set<Json> found;
  for (const auto& trial :
       first_stage("{search: random, sweep: {x: {from: 1, to: 30}, y: [1, 2]}, "
                   "exclude: [{y: 2}, {x: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], gpu: cpu}]}"))
    found.insert(trial.params);
  ASSERT_EQ(found.size(), 18);
  EXPECT_EQ(*found.begin(), (Json{{"x", 13}, {"y", 1}}));
}

TEST(SweepFile, TheEstimateIsAnUpperBoundWhateverIsRecommended) {
  const auto estimates = plan::estimate_stages(load(kAnyProgram + R"(stages:
- {sweep: {x: [1, 2, 3]}, exclude: [{x: 3}]}
- {gpus: [cpu, all]}
- {sweep: {y: [1, 2, 3]}, exclude: [{y: 3, x: 1}, {gpu: slow, y: 1}]})")
                                                   .sweep);
  EXPECT_EQ(estimates[0].trials, 2);
  EXPECT_EQ(estimates[1].trials, 4);
  EXPECT_EQ(estimates[2].trials, 6);
}

TEST(SiteFile, MistakesAreLocatedInTheSiteFile) {
  EXPECT_THAT(mistakes_in(kAnyProgram, "scheduler: slurm\npartiton: main"),
              HasSubstr("site.yaml:2:1: unknown key 'partiton' in a site; the closest is 'partition'"));
  EXPECT_THAT(mistakes_in(kAnyProgram, "scheduler: slurm\naccount: \"a\\nb\""), HasSubstr("line break"));
  EXPECT_THAT(mistakes_in(kAnyProgram, "extends: site.yaml"), HasSubstr("circle"));
}

TEST(SiteFile, WithNoNameItTakesTheFiles) {
  EXPECT_EQ(load(kAnyProgram, {}, "name:\nscheduler: slurm").sweep.clusters[0].site.name, "site");
}

TEST(SiteFile, LocalGpusAreNamedByModel) {
  const std::string listing =
      "0, GPU-aa, 16384, Tesla P100-PCIE-16GB\n1, GPU-bb, 81920, NVIDIA A100-SXM4-80GB\n2, GPU-cc, 81920, "
      "NVIDIA A100-SXM4-80GB\n"
      "3, GPU-dd, [N/A], Quadro RTX 8000\n";
  EXPECT_THAT(spec::Site{.gpus = spec::parse_gpu_listing(listing, {})}.gpu_names(),
              ElementsAre("p100", "a100", "rtx8000"));
  const auto visible = spec::parse_gpu_listing(listing, "2");
  ASSERT_EQ(visible.size(), 1);
  EXPECT_EQ(visible[0].device, "GPU-cc");
  EXPECT_THAT(spec::parse_gpu_listing(listing, ""), IsEmpty());
}

TEST(SweepFile, APathThatTheSystemCannotLookUpIsRefusedAtItsPlace) {
  const std::string path(300, 'x');
  EXPECT_THAT(complaint_of([&] { load(kAnyProgram, {}, "{scheduler: slurm, template: " + path + "}"); }),
              HasSubstr("site.yaml:1:30: there is no template"));
  const TemporaryFolder folder;
  write_file(folder.path() / "sweep.yaml", kAnyProgram + "clusters: [{site: local, copy: " + path + "}]");
  EXPECT_THAT(complaint_of([&] { spec::load_sweep({folder.path() / "sweep.yaml"}); }),
              HasSubstr("sweep.yaml:2:32: 'copy' takes files and folders"));
}

}  // namespace
}  // namespace trawl
