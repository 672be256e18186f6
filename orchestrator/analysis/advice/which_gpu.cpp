// Which GPU on which cluster finishes the real job soonest, and at what size of job that changes.
#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {
namespace {

constexpr double kJoulesInAKilowattHour = 3.6e6;

// The choices, raced over jobs of any size.
class Rivals {
 public:
  Rivals(const SweepResults& results, const std::vector<const Measured*>& runners) : runners_(runners) {
    for (const Measured* one : runners) {
      forecasters_.push_back(results.forecaster(*one));
      fastest_ = std::max(fastest_, one->samples_per_s());
    }
  }

  const Measured* winner(double samples) const {
    const auto soonest = std::ranges::min_element(
        forecasters_, {}, [&](const plan::Forecaster& one) { return one.forecast(samples).total_s(); });
    return runners_[soonest - forecasters_.begin()];
  }

  // The nearest size, going by factors of `step`, at which another wins. It looks from a second's work to a
  // year's.
  std::optional<double> next_flip(double samples, double step) const {
    constexpr int kHalvings = 30;
    if (samples <= 0) return std::nullopt;
    const Measured* first = winner(samples);
    double near = samples, far = samples * step;
    for (; winner(far) == first; near = std::exchange(far, far * step)) {
      if (step < 1 ? far < fastest_ : far > fastest_ * 365 * kDay) return std::nullopt;
    }
    for (int i = 0; i < kHalvings; ++i) (winner((near + far) / 2) == first ? near : far) = (near + far) / 2;
    return far;
  }

 private:
  std::vector<const Measured*> runners_;
  std::vector<plan::Forecaster> forecasters_;
  double fastest_ = 0;
};

std::string describe_wait_source(const plan::ExpectedWait& wait) {
  if (is_one_of(store::wait_source::kEstimate, wait.sources)) return "the scheduler's estimate";
  const bool is_own = wait.sources == Strings{store::wait_source::kOwnJobs};
  return fmt::format("{} {}{}", counted(wait.count, "job"), is_own ? "of trawl's" : "in accounting",
                     !wait.same_size       ? ", of another size"
                     : !wait.same_walltime ? ", of another walltime"
                                           : " like it");
}

std::optional<double> energy_kwh(const Measured& one, double samples) {
  const auto joules = one.figure("gpu_joules_per_sample");
  return joules ? std::optional(*joules * samples / kJoulesInAKilowattHour) : std::nullopt;
}

std::string describe_forecast(const SweepResults& results, const Measured& one,
                              const plan::Forecast& forecast, double samples) {
  Strings parts = {fmt::format("{} at {} (stage '{}')", format_duration(forecast.run_s),
                               as_rate(one.samples_per_s()), one.of_stage->name)};
  if (forecast.wait.count > 0) {
    parts.push_back(fmt::format("a wait of {}{} ({})", forecast.wait.median.at_least ? "at least " : "",
                                format_duration(forecast.wait.median.seconds),
                                describe_wait_source(forecast.wait)));
  } else if (!one.of_cluster->site.is_local()) {
    parts.emplace_back("a wait that is not known, and counted as none");
  }
  if (forecast.setup_s >= 1) parts.push_back(format_duration(forecast.setup_s) + " to stage data and start");
  std::string text = fmt::format("{}: {} in all, from {}", results.name(one),
                                 format_duration(forecast.total_s()), join(parts));
  if (forecast.allocations > 1) {
    text += fmt::format("; it needs {} of {}", counted(forecast.allocations, "allocation"),
                        format_duration(forecast.job.walltime.value_or(0)));
  }
  if (forecast.preemptions > 0)
    text += fmt::format("; expect {} preemptions", format_figure(forecast.preemptions));
  if (forecast.gpu_hours() > 0) text += fmt::format("; {} GPU-hours", format_figure(forecast.gpu_hours()));
  if (const auto energy = energy_kwh(one, samples)) text += fmt::format(", {} kWh", format_figure(*energy));
  return text + ".";
}

Json forecast_figures(const Measured& one, const plan::Forecast& forecast, double samples) {
  const plan::ExpectedWait& wait = forecast.wait;
  return {{"cluster", one.cluster},
          {"gpu", one.gpu},
          {"nodes", one.resources.nodes},
          {"ranks", one.resources.ranks()},
          {"stage", one.of_stage->name},
          {"trial_id", one.id},
          {"samples_per_s", one.samples_per_s()},
          {"run_s", forecast.run_s},
          {"setup_s", forecast.setup_s},
          {"wait_s", wait.count == 0 ? Json() : Json(wait.median.seconds)},
          {"wait_p90_s", wait.count == 0 ? Json() : Json(wait.p90.seconds)},
          {"wait_is_at_least", wait.count > 0 && wait.median.at_least},
          {"wait_count", wait.count},
          {"wait_sources", wait.sources},
          {"waits_are_alike", wait.same_size && wait.same_walltime},
          {"walltime_s", forecast.job.walltime.value_or(0)},
          {"allocations", forecast.allocations},
          {"preemptions", forecast.preemptions},
          {"total_s", forecast.total_s()},
          {"gpu_hours", forecast.gpu_hours()},
          {"energy_kwh", json_or_null(energy_kwh(one, samples))}};
}

void add_flips(const SweepResults& results, const Choices& choices, Answer& answer) {
  constexpr double kStep = 1.03;
  const Rivals rivals(results, choices.ranked);
  Json& flips = answer.figures["flips"] = Json::array();
  for (const double step : {1 / kStep, kStep}) {
    const auto samples = rivals.next_flip(choices.work.samples, step);
    if (!samples) continue;
    const Measured& other = *rivals.winner(*samples);
    flips.push_back({{"side", step < 1 ? "below" : "above"},
                     {"samples", *samples},
                     {"cluster", other.cluster},
                     {"gpu", other.gpu},
                     {"trial_id", other.id}});
    // Waits go by classes of walltime, so a lead can end again.
    const auto until = rivals.next_flip(*samples, step);
    write_field(flips.back(), "until", until);
    const std::string sizes =
        until ? fmt::format("From {} to {}", format_figure(std::min(*samples, *until)),
                            format_figure(std::max(*samples, *until)))
              : fmt::format("{} {}", step < 1 ? "Below" : "Above", format_figure(*samples));
    answer.summary += fmt::format(" {} samples, {} does.", sizes, results.name(other));
  }
  if (flips.empty()) answer.summary += " That holds for a job of any size.";
}

void judge_lead(const SweepResults& results, const Choices& choices,
                const std::vector<plan::Forecast>& forecasts, Answer& answer) {
  const std::string first = results.name(*choices.ranked[0]), second = results.name(*choices.ranked[1]);
  if (forecasts[0].wait.count > 0 && forecasts[0].wait.median.at_least) {
    answer.summary = fmt::format(
        "The data cannot tell: {} takes at least {}, but most jobs for it were never seen to start. {} takes "
        "{}.",
        first, format_duration(forecasts[0].total_s()), second, format_duration(forecasts[1].total_s()));
    return;
  }
  if (!is_clearly_sooner(results, *choices.ranked[0], *choices.ranked[1], choices.work.samples)) {
    answer.verdict = "close";
    answer.summary = fmt::format("{} and {} finish too close together to tell apart, in {} and {}.", first, second,
                                 format_duration(forecasts[0].total_s()), format_duration(forecasts[1].total_s()));
    return;
  }
  const bool is_close = plan::is_close_finish(forecasts[0].total_s(), forecasts[1].total_s());
  answer.verdict = is_close ? "close" : "clear";
  answer.summary =
      fmt::format("{} finishes first, {}in {} against {} for {}.", first, is_close ? "narrowly: " : "",
                  format_duration(forecasts[0].total_s()), format_duration(forecasts[1].total_s()), second);
  const plan::WaitQuantile& slow = forecasts[0].wait.p90;
  if (forecasts[0].wait.count >= plan::kEnoughWaits &&
      forecasts[0].total_with_wait(slow.seconds) > forecasts[1].total_s()) {
    answer.evidence.push_back(
        fmt::format("One job in ten waits {} or more for {}, and then {} would have been sooner.",
                    format_duration(slow.seconds), first, second));
  }
  if (choices.ranked[0]->stage != choices.ranked[1]->stage &&
      choices.ranked[0]->gpu != choices.ranked[1]->gpu)
    answer.evidence.emplace_back("Their rates are from different stages, so one may be better tuned.");
  add_flips(results, choices, answer);
}

std::optional<std::string> how_to_be_surer(const SweepResults& results, const Choices& choices,
                                           const std::vector<plan::Forecast>& forecasts) {
  Strings steps;
  if (!choices.work.is_known())
    steps.emplace_back("Give your real job's size with --samples or --epochs.");
  bool has_thin_waits = false;
  for (std::size_t i = 0; i < std::min<std::size_t>(2, forecasts.size()); ++i) {
    const plan::ExpectedWait& wait = forecasts[i].wait;
    if (!wait.is_sound() && !is_one_of(store::wait_source::kEstimate, wait.sources) &&
        !choices.ranked[i]->of_cluster->site.is_local())
      has_thin_waits = true;
  }
  if (has_thin_waits) {
    const bool has_imported =
        std::ranges::count(results.waits, store::wait_source::kAccounting, &store::Wait::source) > 0;
    steps.push_back(
        fmt::format("Too few jobs like yours have been seen to be sure of the waits, and long jobs wait "
                    "longer than benchmarks: run 'trawl waits --import{}', or add --estimate.",
                    has_imported ? " --since 60d" : ""));
  }
  if (forecasts[0].allocations > 1 || forecasts[0].preemptions > 0)
    steps.emplace_back(
        "Save checkpoints: this assumes that each allocation carries on where the last one ended.");
  return steps.empty() ? std::nullopt : std::optional(join(steps, " "));
}

}  // namespace

Answer answer_which_gpu(const SweepResults& results, const Choices& choices) {
  Answer answer{"which_gpu", "Which GPU finishes soonest, queue included?"};
  Json candidates = Json::array();
  std::vector<plan::Forecast> forecasts;
  if (!choices.ranked.empty()) {
    answer.evidence.push_back(
        fmt::format("The job is {} samples{}.", format_figure(choices.work.samples),
                    !choices.work.is_known() ? ", which the fastest does in a day" : choices.work.source == "time_limit" ? ", which your script can do within its time limit" : ""));
  }
  for (const Measured* one : choices.ranked) {
    forecasts.push_back(results.forecaster(*one).forecast(choices.work.samples));
    candidates.push_back(forecast_figures(*one, forecasts.back(), choices.work.samples));
    answer.evidence.push_back(describe_forecast(results, *one, forecasts.back(), choices.work.samples));
  }
  answer.figures = {{"candidates", candidates}, {"flips", Json::array()}};
  for (const auto& [place, cause] : results.unmeasured)
    answer.evidence.push_back(fmt::format("{} on {} has no result: {}", place.second, place.first, cause));
  if (forecasts.empty()) return answer;

  answer.next_step = how_to_be_surer(results, choices, forecasts);
  if (forecasts.size() > 1) {
    judge_lead(results, choices, forecasts, answer);
  } else {
    answer.verdict = "only";
    answer.summary = fmt::format("Only {} was measured. It finishes in {}.", results.name(*choices.chosen()),
                                 format_duration(forecasts[0].total_s()));
  }
  return answer;
}

}  // namespace trawl::analysis
