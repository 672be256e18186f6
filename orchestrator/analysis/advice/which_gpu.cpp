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
  if (wait.is_estimate()) return "the scheduler's estimate";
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

std::string describe_total(const plan::Forecast& forecast) {
  const bool is_at_least = forecast.has_queue && forecast.wait.median.at_least;
  return (is_at_least ? "at least " : "") + format_duration(forecast.total_s());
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
    parts.emplace_back("a wait that is not known");
  }
  if (forecast.setup_s >= 1) parts.push_back(format_duration(forecast.setup_s) + " to stage data and start");
  std::string text =
      fmt::format("{}: {} in all, from {}", results.name(one), describe_total(forecast), join(parts));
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
          {"wait_bound_s", wait.bound ? Json(wait.bound->seconds) : Json()},
          {"wait_is_at_least", wait.count > 0 && wait.median.at_least},
          {"wait_count", wait.count},
          {"wait_sources", wait.sources},
          {"waits_are_alike", wait.same_size && wait.same_walltime},
          {"walltime_s", forecast.job.walltime.value_or(0)},
          {"allocations", forecast.allocations},
          {"preemptions", forecast.preemptions},
          {"total_s", forecast.total_s()},
          {"gpu_hours", forecast.gpu_hours()},
          {"cost", json_or_null(forecast.cost())},
          {"cost_unit", one.of_cluster->site.prices.unit},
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
        until ? fmt::format("of {} to {}", format_figure(std::min(*samples, *until)),
                            format_figure(std::max(*samples, *until)))
              : fmt::format("{} {}", step < 1 ? "under" : "over", format_figure(*samples));
    answer.summary += fmt::format(" For jobs {} samples, {} finishes first.", sizes, results.name(other));
  }
  // Waits are never known for jobs of every size.
  const bool has_no_queue = std::ranges::all_of(
      choices.ranked, [](const Measured* one) { return one->of_cluster->site.is_local(); });
  if (flips.empty() && has_no_queue) answer.summary += " That holds for a job of any size.";
}

// Why its wait cannot back a claim, as the end of "the wait for it ...".
std::optional<std::string> doubt_about_wait(const plan::Forecast& forecast) {
  const plan::ExpectedWait& wait = forecast.wait;
  if (!forecast.has_queue || wait.is_sound() || wait.is_estimate()) return std::nullopt;
  if (forecast.wait_is_unknown()) return "is not known";
  if (wait.median.at_least) return "is not known, since most jobs for it were never seen to start";
  return "rests on only " + describe_wait_source(wait);
}

// Of the leader, and of each rival that a shorter wait would bring level with it.
Strings doubts_about_lead(const SweepResults& results, const Choices& choices,
                          const std::vector<plan::Forecast>& forecasts) {
  Strings doubts;
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    const auto doubt = doubt_about_wait(forecasts[i]);
    if (doubt && plan::is_close_finish(forecasts[0].total_s(), forecasts[i].total_with_wait(0)))
      doubts.push_back(fmt::format("The wait for {} {}.", results.name(*choices.ranked[i]), *doubt));
  }
  return doubts;
}

// Where the waits could change the order of the first two, says how likely the order is, or what it rests on.
void add_chance_first(const std::string& leader, const plan::Forecast& first, const plan::Forecast& second,
                      Answer& answer) {
  constexpr double kClearChance = 2.0 / 3;
  const double slow_wait = first.wait.bound.value_or(first.wait.p90).seconds;
  if (first.total_with_wait(slow_wait) <= second.total_with_wait(0)) return;
  if (const auto chance = plan::chance_to_finish_first(first, second)) {
    answer.figures["chance_first"] = *chance;
    answer.summary += fmt::format(" The waits decide this: the chance that {} finishes first is {}.", leader,
                                  as_percent(*chance));
    if (*chance < kClearChance) answer.verdict = "close";
  } else {
    answer.summary += " The waits decide this, and it rests on the scheduler's estimate.";
  }
}

void judge_lead(const SweepResults& results, const Choices& choices,
                const std::vector<plan::Forecast>& forecasts, Answer& answer) {
  const std::string first = results.name(*choices.ranked[0]), second = results.name(*choices.ranked[1]);
  if (const Strings doubts = doubts_about_lead(results, choices, forecasts); !doubts.empty()) {
    add_flips(results, choices, answer);
    answer.summary =
        fmt::format("The data cannot tell: {} takes {} and {} takes {}. {}", first,
                    describe_total(forecasts[0]), second, describe_total(forecasts[1]), join(doubts, " "));
    return;
  }
  if (!is_clearly_sooner(results, *choices.ranked[0], *choices.ranked[1], choices.work.samples)) {
    answer.verdict = "close";
    answer.summary =
        fmt::format("{} and {} finish too close together to tell apart, in {} and {}.", first, second,
                    format_duration(forecasts[0].total_s()), format_duration(forecasts[1].total_s()));
    return;
  }
  const bool is_close = plan::is_close_finish(forecasts[0].total_s(), forecasts[1].total_s());
  answer.verdict = is_close ? "close" : "clear";
  answer.summary =
      fmt::format("{} finishes first, {}in {} against {} for {}.", first, is_close ? "narrowly: " : "",
                  format_duration(forecasts[0].total_s()), describe_total(forecasts[1]), second);
  add_chance_first(first, forecasts[0], forecasts[1], answer);
  if (choices.ranked[0]->stage != choices.ranked[1]->stage &&
      choices.ranked[0]->gpu != choices.ranked[1]->gpu)
    answer.evidence.emplace_back("Their rates are from different stages, so one may be better tuned.");
  add_flips(results, choices, answer);
}

std::optional<std::string> how_to_be_surer(const SweepResults& results, const Choices& choices,
                                           const std::vector<plan::Forecast>& forecasts) {
  Strings steps;
  if (!choices.work.is_known()) steps.emplace_back("Give your real job's size with --samples or --epochs.");
  bool has_thin_waits = false;
  for (std::size_t i = 0; i < std::min<std::size_t>(2, forecasts.size()); ++i) {
    if (doubt_about_wait(forecasts[i])) has_thin_waits = true;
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
    answer.evidence.push_back(fmt::format("The job is {} samples{}.", format_figure(choices.work.samples),
                                          !choices.work.is_known() ? ", which the fastest does in a day"
                                          : choices.work.source == "time_limit"
                                              ? ", which your script can do within its time limit"
                                              : ""));
  }
  for (const Measured* one : choices.ranked) {
    forecasts.push_back(results.forecaster(*one).forecast(choices.work.samples));
    candidates.push_back(forecast_figures(*one, forecasts.back(), choices.work.samples));
    answer.evidence.push_back(describe_forecast(results, *one, forecasts.back(), choices.work.samples));
  }
  answer.figures = {{"candidates", candidates}, {"flips", Json::array()}, {"chance_first", nullptr}};
  for (const auto& [place, cause] : results.unmeasured)
    answer.evidence.push_back(fmt::format("{} on {} has no result: {}", place.second, place.first, cause));
  if (forecasts.empty()) return answer;

  answer.next_step = how_to_be_surer(results, choices, forecasts);
  if (forecasts.size() > 1) {
    judge_lead(results, choices, forecasts, answer);
  } else {
    answer.verdict = "only";
    answer.summary = fmt::format("Only {} was measured.", results.name(*choices.chosen()));
    if (choices.work.is_known())
      answer.summary += fmt::format(" It finishes in {}.", describe_total(forecasts[0]));
    if (const auto doubt = doubt_about_wait(forecasts[0]))
      answer.summary += fmt::format(" The wait for it {}.", *doubt);
  }
  return answer;
}

}  // namespace trawl::analysis
