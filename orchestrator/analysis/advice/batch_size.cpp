// What another batch size would gain. It is told apart from the request, which keeps the optimizer's batch.
#include <fmt/format.h>
#include <algorithm>

#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {

namespace {

std::string describe_batch(const Measured& one) {
  const Json size = one.params_as_run().value(kBatchSize, Json());
  return size.is_null() ? describe_settings(one.swept) : describe_setting(kBatchSize, size);
}

}  // namespace

std::optional<Answer> answer_batch_size(const SweepResults& results, const Choices& choices) {
  const Measured* chosen = choices.chosen();
  std::vector<const Measured*> tried;
  for (const Measured& one : results.measured) {
    const Strings names = one.of_stage->space.names();
    if (chosen != nullptr && one.of_stage->informs_only && one.mode == chosen->mode &&
        one.cluster == chosen->cluster && one.gpu == chosen->gpu && std::ranges::any_of(names, sizes_batch))
      tried.push_back(&one);
  }
  if (tried.empty()) return std::nullopt;
  // The runs of one stage took turns, so they compare best.
  const auto same = std::ranges::find_if(
      tried, [&](const Measured* one) { return changes_from(chosen->settings(), one->swept).empty(); });
  const Measured& own = same == tried.end() ? *chosen : **same;
  const Measured& fastest = *std::ranges::max(tried, {}, &Measured::samples_per_s);
  const Estimate ratio = ratio_of(fastest.rate.value_or(Estimate{}), own.rate.value_or(Estimate{}));

  Answer answer{"batch_size", "Would another batch size be faster?"};
  for (const Measured* one : tried)
    answer.evidence.push_back(fmt::format("{} trains at {} ({}).", describe_batch(*one),
                                          as_rate(one->samples_per_s()), trial_of(*one)));
  answer.figures = {{"ratio", ratio.value},
                    {"ci95", json_or_null(ratio.interval)},
                    {"params", fastest.params_as_run()},
                    {"trial_id", fastest.id}};
  if (!fastest.differs_from(own) || ratio.value < 1 + fastest.of_stage->tolerance) {
    answer.verdict = "keep";
    answer.summary = "No: none that was tried is clearly faster than yours.";
    return answer;
  }
  answer.verdict = "faster_if_checked";
  answer.summary = fmt::format(
      "{} gives {} the samples a second. It is not in the request, because another batch changes what the "
      "model learns.",
      describe_batch(fastest), as_ratio(ratio.value));
  answer.next_step =
      "To use it, check that the model reaches your target in fewer hours, and not only in faster steps.";
  return answer;
}

}  // namespace trawl::analysis
