// Up to what size more GPUs and nodes pay, once their wait is counted.
#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/analysis/results/scaling.h"

namespace trawl::analysis {
namespace {

constexpr double kPoorEfficiency = 0.7;
constexpr std::size_t kMostOtherSeriesShown = 8;

std::string describe_size(const ScalingRow& row) {
  return fmt::format("{} on {}", counted(row.ranks, row.gpu == "cpu" ? "rank" : "GPU"),
                     counted(row.nodes, "node"));
}

std::string describe_scaling_row(const ScalingRow& row) {
  return fmt::format("{}: {}, {} as fast, {} efficient; {} in all{}.", describe_size(row),
                     as_rate(row.samples_per_s), as_ratio(row.speedup), as_percent(row.efficiency),
                     format_duration(row.total_s),
                     row.wait_s ? ", with a wait of " + format_duration(*row.wait_s) : "");
}

const ScalingRow& largest_that_pays(const std::vector<ScalingRow>& rows) {
  return *std::find_if(rows.rbegin(), rows.rend(), [](const ScalingRow& row) { return row.pays; });
}

}  // namespace

std::optional<Answer> answer_scaling(const SweepResults& results, const Choices& choices) {
  const Measured* chosen = choices.chosen();
  std::vector<ScalingSeries> all = find_scaling_series(results);
  std::erase_if(
      all, [&](const ScalingSeries& one) { return chosen == nullptr || one.sizes[0]->mode != chosen->mode; });
  if (all.empty()) return std::nullopt;
  // The verdict is of the series nearest to what is advised.
  std::ranges::stable_sort(all, std::greater(), [&](const ScalingSeries& one) {
    return std::tuple(one.has_twin_of(*chosen), one.sizes[0]->gpu == chosen->gpu,
                      one.sizes.back()->samples_per_s());
  });
  const auto rows = scaling_rows(results, all[0], choices.work.samples);
  const ScalingRow& best = largest_that_pays(rows);
  const bool is_largest = &best == &rows.back();

  Answer answer{"scaling", "Are more GPUs and nodes worth it?"};
  answer.verdict = is_largest ? "pays" : &best == &rows.front() ? "does_not_pay" : "pays_up_to";
  answer.summary = is_largest
                       ? fmt::format("Yes, up to {}, the most that was tried.", describe_size(best))
                       : fmt::format("Not beyond {}: more does not finish sooner.", describe_size(best));
  answer.figures = {{"nodes", best.nodes}, {"ranks", best.ranks}, {"rows", rows}};
  answer.evidence.push_back(fmt::format(
      "{}. {}", all[0].label,
      all[0].strong
          ? "Strong scaling: the whole batch stays the same."
          : "Weak scaling: the whole batch grows with the ranks, which can change what the model learns."));
  for (const ScalingRow& row : rows) answer.evidence.push_back(describe_scaling_row(row));
  for (std::size_t i = 1; i < std::min(all.size(), kMostOtherSeriesShown + 1); ++i) {
    const auto others = scaling_rows(results, all[i], choices.work.samples);
    answer.evidence.push_back(fmt::format("{} ({}) pays up to {}", all[i].label,
                                          all[i].strong ? "strong" : "weak",
                                          describe_scaling_row(largest_that_pays(others))));
  }
  if (rows.back().efficiency < kPoorEfficiency) {
    answer.next_step = "'trawl export --table collectives' shows where communication time goes.";
  } else if (is_largest) {
    answer.next_step = "Sweep more nodes, to find where it stops paying.";
  }
  return answer;
}

}  // namespace trawl::analysis
