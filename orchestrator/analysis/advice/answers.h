// The parts of the advice.
#pragma once

#include <fmt/format.h>

#include "common/text/units.h"
#include "common/trial/slow_lines.h"
#include "orchestrator/analysis/advice/choices.h"

namespace trawl::analysis {

inline constexpr const char* kCannotTell = "unknown";

struct Answer {
  std::string topic;
  std::string question;
  std::string verdict = kCannotTell;
  std::string summary;
  Strings evidence;
  std::optional<std::string> next_step;
  Json figures = Json::object();

  TRAWL_JSON(Answer, topic, question, verdict, summary, evidence, next_step, figures)
};

Answer answer_bottleneck(const SweepResults& results, const Choices& choices);
Answer answer_gpu_needed(const SweepResults& results, const Choices& choices);
Answer answer_which_gpu(const SweepResults& results, const Choices& choices);
Answer answer_gpu_use(const SweepResults& results, const Choices& choices, const Answer& bottleneck);
// Nothing if no ladder tried a change on the advised GPU type.
std::optional<Answer> answer_speed_ups(const SweepResults& results, const Choices& choices);
// Nothing unless other batch sizes were measured, but kept out of the request.
std::optional<Answer> answer_batch_size(const SweepResults& results, const Choices& choices);
// Nothing if no stage looked for slow lines.
std::optional<Answer> answer_slow_code(const SweepResults& results, const Choices& choices);
// Empty unless a stage looked for slow lines.
Diagnosis diagnosis_for(const SweepResults& results, const Measured& chosen);
// Nothing if no choice has a price.
std::optional<Answer> answer_cost(const SweepResults& results, const Choices& choices);
// Nothing unless several runs at once were measured on the advised GPU type.
std::optional<Answer> answer_sharing(const SweepResults& results, const Choices& choices);
// For a configuration with several copies.
std::string how_to_share(const Measured& one);
// Nothing if no stage tried several sizes.
std::optional<Answer> answer_scaling(const SweepResults& results, const Choices& choices);

inline std::string as_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }
inline std::string as_rate(double rate) { return format_figure(rate) + " samples/s"; }
inline std::string as_ratio(double ratio) { return format_figure(ratio) + "\u00d7"; }
// "trial a12"
inline std::string trial_of(const Measured& one) { return "trial " + short_id(one.id); }

}  // namespace trawl::analysis
