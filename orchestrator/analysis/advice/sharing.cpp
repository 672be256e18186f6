// Whether several runs on one GPU get more done.
#include <fmt/format.h>

#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {

std::string how_to_share(const Measured& one) {
  const Resources& all = one.resources;
  return fmt::format("Together they were measured with {}{}, so ask for that much. ",
                     counted(all.cpus, "CPU"),
                     all.mem ? fmt::format(" and {} of memory", format_bytes(*all.mem)) : "") +
         fmt::format(fmt::runtime(one.of_cluster->site.traits().how_to_share), all.copies(),
                     std::max(1, all.cpus / all.copies()));
}

std::optional<Answer> answer_sharing(const SweepResults& results, const Choices& choices) {
  const Measured* chosen = choices.chosen();
  // By count of copies, from the latest stage that tried several.
  std::map<int, const Measured*> tried;
  for (const Measured& one : results.measured) {
    if (chosen == nullptr || one.cluster != chosen->cluster || one.gpu != chosen->gpu ||
        one.mode != chosen->mode || !is_one_of(kRunsPerGpu, one.of_stage->space.names()))
      continue;
    if (!tried.empty() && tried.begin()->second->of_stage != one.of_stage) tried.clear();
    const Measured*& place = tried[one.resources.copies()];
    if (place == nullptr || one.samples_per_s() > place->samples_per_s()) place = &one;
  }
  if (tried.size() < 2 || !tried.contains(1)) return std::nullopt;

  // Each run takes longer when it shares, so more of them must earn their place.
  const Measured &alone = *tried.at(1), *best = &alone;
  Answer answer{"sharing", chosen->has_gpu() ? "Should several runs share one GPU?"
                                             : "Should several runs share these CPUs?"};
  Json rows = Json::array();
  for (const auto& [copies, one] : tried) {
    if (one->samples_per_s() > best->samples_per_s() * (1 + one->of_stage->tolerance) &&
        one->differs_from(alone))
      best = one;
    rows.push_back(
        {{"runs_per_gpu", copies}, {"samples_per_s", one->samples_per_s()}, {"trial_id", one->id}});
    answer.evidence.push_back(fmt::format("With {} at once, it trains at {} in all ({}).",
                                          counted(copies, "run"), as_rate(one->samples_per_s()),
                                          trial_of(*one)));
  }
  const Estimate gain = ratio_of(best->rate.value_or(Estimate{}), alone.rate.value_or(Estimate{}));
  const int copies = best->resources.copies();
  answer.figures = {{"runs_per_gpu", copies},
                    {"ratio", gain.value},
                    {"ci95", copies > 1 ? json_or_null(gain.interval) : Json()},
                    {"rows", rows}};
  if (copies == 1) {
    answer.verdict = "alone";
    answer.summary = "No: runs that share get no more done than one alone.";
    return answer;
  }
  answer.verdict = "share";
  answer.summary = fmt::format(
      "Yes, if you have several to do. {} at once get {} as much done as one alone, and each "
      "takes {} as long.",
      copies, as_ratio(gain.value), as_ratio(copies / gain.value));
  answer.next_step = how_to_share(*best);
  return answer;
}

}  // namespace trawl::analysis
