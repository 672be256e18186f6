// What each rung of a ladder gained.
#include <fmt/format.h>
#include <algorithm>

#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {

namespace {

struct Rung {
  std::string change;
  std::string trial_id;
  // Over the configuration that it was built on.
  std::optional<double> ratio;
  std::optional<Interval> ci95;
  bool kept = false;
  std::optional<double> compile_s;
  // Why it has no result.
  std::optional<std::string> reason;
  std::optional<std::string> learning_check;

  TRAWL_JSON(Rung, change, trial_id, ratio, ci95, kept, compile_s, reason, learning_check)
};

// The fastest earlier trial from which one change leads to it.
const Measured* rung_below(const std::vector<const Measured*>& ladder, const store::Trial& trial) {
  const Measured* below = nullptr;
  const auto order = [&](const Measured& one) {
    return std::pair(changes_from(one.swept, trial.swept).size(), -one.samples_per_s());
  };
  for (const Measured* one : ladder) {
    const auto& items = one->swept.items();
    const bool is_part = std::all_of(items.begin(), items.end(),
                                     [&](const auto& item) { return trial.swept.contains(item.key()); });
    if (one->number < trial.number && is_part && (below == nullptr || order(*one) < order(*below)))
      below = one;
  }
  if (below == nullptr) return nullptr;
  // A second count of workers is compared with none, as the first was, and not with the first.
  Settings unchanged = below->swept;
  for (const auto& [name, value] : trial.swept.items()) {
    if (unchanged.value(name, Json()) != value) unchanged.erase(name);
  }
  const auto without = std::ranges::find(ladder, unchanged, &Measured::swept);
  return without == ladder.end() ? below : *without;
}

std::vector<Rung> rungs_of(const SweepResults& results, const std::vector<const Measured*>& ladder,
                           const Measured& chosen) {
  const auto stage = static_cast<int>(ladder[0]->of_stage - results.sweep.stages.data());
  std::vector<Rung> rungs;
  for (const store::Trial& trial :
       store::load_outcomes(results.database, {results.sweep.id, chosen.cluster}, stage)) {
    const Measured* below =
        trial.gpu == chosen.gpu && !trial.swept.empty() ? rung_below(ladder, trial) : nullptr;
    if (below == nullptr) continue;
    const Settings change = changes_from(below->swept, trial.swept);
    Rung& rung = rungs.emplace_back(
        Rung{.change = describe_settings(change), .trial_id = trial.id, .reason = trial.cause});
    const Measured* own = results.find(trial.id);
    if (own == nullptr || !own->rate || !below->rate) continue;
    const Estimate ratio = ratio_of(*own->rate, *below->rate);
    rung.ratio = ratio.value;
    rung.ci95 = ratio.interval;
    rung.kept = changes_from(chosen.settings(), change).empty();
    if (change.contains("compile")) rung.compile_s = own->figure("compile_s");
    if (std::ranges::any_of(kSwitches, [&](const auto& name) { return change.contains(name); }))
      rung.learning_check = own->facts.learning_check;
  }
  return rungs;
}

std::string describe_rung(const Rung& rung) {
  if (!rung.ratio || !rung.ci95)
    return fmt::format("{} is left out: {}.", rung.change, rung.reason.value_or("it has no result"));
  return fmt::format(
      "{} gave {} the rate ({} to {}){}, and is {}.{}", rung.change, as_ratio(*rung.ratio),
      format_figure(rung.ci95->low), as_ratio(rung.ci95->high),
      rung.compile_s ? fmt::format(" after {} of compiling", format_duration(*rung.compile_s)) : "",
      rung.kept ? "kept" : "not kept", rung.kept && rung.learning_check ? " " + *rung.learning_check : "");
}

}  // namespace

std::optional<Answer> answer_speed_ups(const SweepResults& results, const Choices& choices) {
  const Measured* chosen = choices.chosen();
  std::vector<const Measured*> ladder;
  for (const Measured& one : results.measured) {
    if (chosen == nullptr || !one.of_stage->ladder || one.cluster != chosen->cluster ||
        one.gpu != chosen->gpu)
      continue;
    if (!ladder.empty() && ladder[0]->of_stage != one.of_stage) ladder.clear();
    ladder.push_back(&one);
  }
  const std::vector<Rung> rungs = ladder.empty() ? std::vector<Rung>{} : rungs_of(results, ladder, *chosen);
  if (rungs.empty()) return std::nullopt;

  Answer answer{"speed_ups", "Which changes make it faster?"};
  Strings kept;
  for (const Rung& rung : rungs) {
    answer.evidence.push_back(describe_rung(rung));
    if (rung.kept) kept.push_back(fmt::format("{} ({})", rung.change, as_ratio(rung.ratio.value_or(1))));
  }
  for (const auto& [name, reason] :
       ladder[0]->facts.unsupported.value_or(std::map<std::string, std::string>{})) {
    if (is_one_of(name.substr(0, name.find('=')), ladder[0]->of_stage->space.names()))
      answer.evidence.push_back(fmt::format("{} was not tried: {}.", name, reason));
  }
  answer.figures = {{"rungs", rungs}};
  answer.verdict = kept.empty() ? "none" : "found";
  answer.summary = kept.empty()
                       ? fmt::format("None of the {} that {} tried is clearly faster.",
                                     counted(rungs.size(), "change"), rungs.size() == 1 ? "was" : "were")
                       : fmt::format("Of {} that {} tried, keep {}.", counted(rungs.size(), "change"),
                                     rungs.size() == 1 ? "was" : "were", join(kept));
  if (std::ranges::any_of(rungs, [](const Rung& rung) { return rung.kept && rung.learning_check; }))
    answer.summary += " The loss and the gradients of the first steps match those of your untouched program.";
  const auto lowers_precision = [](const Rung& rung) {
    return rung.kept && rung.change.starts_with(kPrecision);
  };
  if (std::ranges::any_of(rungs, lowers_precision))
    answer.next_step =
        "Reduced precision can still matter late in a long run, so watch the loss of your first one.";
  return answer;
}

}  // namespace trawl::analysis
