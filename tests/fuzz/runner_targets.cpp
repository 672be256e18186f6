// What a trial writes: events, printed figures and mpitrace's profiles.
#include <fcntl.h>

#include <cmath>

#include "common/error.h"
#include "tests/fuzz/targets.h"
#include "worker/runner/ranks/mpi_profile.h"
#include "worker/runner/trial/printed_figures.h"
#include "worker/runner/trial/verdict.h"

namespace trawl::fuzz {
namespace {

// JSON has no infinity, so a result that held one could not be read from its journal.
void check_verdict(const WorkItem& work, const runner::Reported& reported) {
  StopRule(work.measure).judge(reported.steps);
  TrialEnded result = runner::judge(work, reported, {});
  runner::add_usage(result, {});
  for (const auto& [name, figure] : result.measurements) require(std::isfinite(figure), name + " is finite");
  const Estimate rate = result.rate.value_or(Estimate{});
  for (const double figure : {rate.value, rate.low(), rate.high()})
    require(std::isfinite(figure) && figure >= 0, "a rate is an amount");
  if (result.state != TrialState::kDone) throw Failure(name_of(result.state));
}

void check_communication(const runner::Communication& profile) {
  for (const runner::Collective& row : profile.collectives) {
    for (const double figure : {row.calls, row.bytes, row.seconds})
      require(figure >= 0 && figure < 1e100, "collectives can be added up");
  }
}

void parse_events(const std::string& input) {
  runner::EventReader reader(true);
  reader.take(input + "\n");
  runner::Reported& reported = reader.reported;
  reported.steps.set_prefetch(reported.prefetch.value_or(0));
  if (reported.epoch_samples) reported.steps.set_epoch_samples(*reported.epoch_samples);
  for (const Step& step : reader.steps) reported.add_step(step);
  if (reported.communication) check_communication(*reported.communication);
  check_verdict({}, reported);
}

// A pattern, and then what the program prints.
void parse_printed_figures(const std::string& input) {
  const auto [pattern, output] = halves_of(input);
  const WorkItem work{.patterns = {{kStepTimeMetric, pattern}, {"loss", "loss: {}"}}};
  File log("log", O_RDWR | O_CREAT);
  runner::PrintedFigures figures(work, {}, log);
  write_file("log", output);
  runner::Reported reported;
  figures.read_more(reported, true);
  check_verdict(work, reported);
}

void parse_mpitrace(const std::string& input) {
  check_communication(runner::parse_mpi_profile(input, contains(input, "rank 0 of") ? 0 : 1, 2));
}

}  // namespace

Targets runner_targets() {
  return {{"events", parse_events},
          {"printed", parse_printed_figures},
          {"mpitrace", parse_mpitrace, [] { return source_files("tests/samples/mpitrace"); }}};
}

}  // namespace trawl::fuzz
