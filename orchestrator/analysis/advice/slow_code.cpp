// Which of the user's own lines slow each step.
#include <fmt/format.h>
#include <span>

#include "common/trial/slow_lines.h"
#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {

namespace {

std::string cause_in_words(const SlowLine& line) { return join(split(line.cause, '_'), " "); }

std::string describe_line(const SlowLine& line, const std::string& folder) {
  const fs::path relative = fs::path(line.file).lexically_relative(folder);
  const bool is_inside = !relative.empty() && *relative.begin() != "..";
  return fmt::format("{}:{} takes {} of each step ({}): {}", is_inside ? relative.string() : line.file,
                     line.line, as_percent(line.share), cause_in_words(line), line.source);
}

// On the advised GPU type, if it has one.
std::optional<store::Trial> trial_that_looked(const SweepResults& results, const Measured& chosen) {
  std::optional<store::Trial> found;
  for (int stage = 0; stage < std::ssize(results.sweep.stages); ++stage) {
    if (!results.sweep.stages[stage].names_slow_lines()) continue;
    for (const auto& outcome :
         store::load_outcomes(results.database, {results.sweep.id, chosen.cluster}, stage)) {
      if (!found || outcome.gpu == chosen.gpu) found = store::find_trial(results.database, outcome.id);
    }
  }
  return found;
}

}  // namespace

Diagnosis diagnosis_for(const SweepResults& results, const Measured& chosen) {
  const auto trial = trial_that_looked(results, chosen);
  return trial && trial->gpu == chosen.gpu && trial->profile.is_object() ? trial->profile.get<Diagnosis>()
                                                                         : Diagnosis{};
}

std::optional<Answer> answer_slow_code(const SweepResults& results, const Choices& choices) {
  const auto trial =
      choices.chosen() == nullptr ? std::nullopt : trial_that_looked(results, *choices.chosen());
  if (!trial) return std::nullopt;
  Answer answer{"slow_code", "Which lines of the program are slow?"};
  const Diagnosis diagnosis = trial->profile.is_object() ? trial->profile.get<Diagnosis>() : Diagnosis{};
  const auto lines = diagnosis.lines.value_or(std::vector<SlowLine>{});
  answer.figures = {
      {"lines", lines}, {"gpu_idle", json_or_null(diagnosis.gpu_idle)}, {"trial_id", trial->id}};
  if (!diagnosis.lines) {
    answer.summary = fmt::format("The data cannot tell: {}.",
                                 trial->cause.value_or("the program ended before it was sampled"));
    return answer;
  }
  const std::string& folder = choices.chosen()->of_cluster->workload.cwd;
  for (const SlowLine& line : lines)
    answer.evidence.push_back(fmt::format("{} \u2014 {}", describe_line(line, folder), line.fix));
  if (diagnosis.gpu_idle) answer.evidence.push_back(describe_gpu_idle(*diagnosis.gpu_idle));
  answer.verdict = lines.empty() ? "nothing_found" : "found";
  if (lines.empty()) {
    answer.summary = "Nothing found.";
    return answer;
  }
  answer.summary = describe_line(lines[0], folder);
  answer.next_step = lines[0].fix;
  for (const SlowLine& line : std::span(lines).subspan(1, std::min<std::size_t>(lines.size() - 1, 2)))
    *answer.next_step +=
        fmt::format(" Then see line {} of {} ({}, {}).", line.line, fs::path(line.file).filename().string(),
                    cause_in_words(line), as_percent(line.share));
  return answer;
}

}  // namespace trawl::analysis
