#include "worker/runner/trial/printed_figures.h"

#include <fmt/format.h>

#include <cmath>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/text/units.h"
#include "worker/runner/ranks/agent_pool.h"
#include "worker/runner/trial/file_tail.h"
#include "worker/runner/trial/output_signs.h"

namespace trawl::runner {
namespace {

constexpr std::size_t kLongestPrintedLine = 8192;
// A program can print faster than patterns are matched, and must be watched meanwhile.
constexpr std::int64_t kMostReadAtALook = 4 * kMebibyte;

}  // namespace

PrintedFigures::PrintedFigures(const WorkItem& work, const TrialOrder& trial, const File& log)
    : patterns_(work.patterns.begin(), work.patterns.end()),
      work_(work),
      trial_(trial),
      log_(log),
      begin_(log.size()),
      offset_(begin_),
      last_rate_seen_(steady_time()) {}

void PrintedFigures::size_steps(Reported& reported, const Reported& first_rank, bool has_read_params) const {
  if (!patterns_.contains(kStepRateMetric) && !patterns_.contains(kStepTimeMetric)) return;
  auto size = figure_in(reported.metrics, kBatchSize);
  if (size.value_or(0) <= 0) size = figure_in(first_rank.metrics, kStepSamplesMetric);
  reported.is_batch_assumed = size.value_or(0) <= 0;
  if (reported.is_batch_assumed) {
    const Json planned = trial_.params.value(
        kBatchSize, has_read_params ? work_.default_params.value(kBatchSize, Json()) : Json());
    size = planned.is_number() ? planned.get<double>() : 1;
  }
  reported.samples_per_printed_step = size.value_or(1) * trial_.resources.ranks();
}

bool PrintedFigures::gives_steps() const {
  return std::ranges::any_of(patterns_, [](const auto& entry) { return gives_rate(entry.first); });
}

void PrintedFigures::take_line(std::string line, Reported& reported, std::vector<double>& rates) {
  if (line.starts_with(kRankMark)) return;
  remove_terminal_controls(line);
  for (const auto& [name, pattern] : patterns_) {
    std::optional<double> figure;
    try {
      figure = pattern.find_in(line);
    } catch (const Failure& failure) {
      reported.fail({TrialState::kFailed, fmt::format("the pattern for '{}': {}", name, failure.what())});
    }
    if (!figure) continue;
    seen_.insert(name);
    if (!gives_rate(name)) {
      reported.set_metric(name, std::isnan(*figure) ? std::nullopt : figure);
    } else if (*figure > 0) {
      rates.push_back(name == kStepTimeMetric ? 1 / *figure : *figure);
    }
  }
}

void PrintedFigures::read_more(Reported& reported, bool is_over) {
  if (patterns_.empty() || log_.size() - begin_ > kLargestLog) return;
  std::vector<double> rates;
  const std::int64_t enough = offset_ + kMostReadAtALook;
  for (bool has_more = true; has_more && !reported.error && (is_over || offset_ < enough);) {
    const std::string chunk = log_.read(offset_, kMebibyte);
    has_more = std::ssize(chunk) == kMebibyte;
    for (std::string_view rest = chunk; !rest.empty() && !reported.error;) {
      // A progress bar ends its lines with a carriage return.
      const auto end = rest.find_first_of("\r\n");
      const bool may_grow = has_more ? rest.size() < chunk.size() : !is_over;
      if (end == std::string_view::npos && may_grow) break;
      take_line(std::string(rest.substr(0, std::min(end, kLongestPrintedLine))), reported, rates);
      const std::size_t taken = std::min(end, rest.size() - 1) + 1;
      rest.remove_prefix(taken);
      offset_ += static_cast<std::int64_t>(taken);
    }
  }
  if (rates.empty() || !reported.is_measuring) return;
  // A rate stands for the time since the one before. Those that came together are taken for equal work.
  const double elapsed = steady_time() - last_rate_seen_;
  last_rate_seen_ += elapsed;
  double seconds_for_a_sample_each = 0;
  for (double rate : rates) seconds_for_a_sample_each += 1 / rate;
  const double samples = elapsed / seconds_for_a_sample_each;
  for (double rate : rates) reported.add_step({{1, samples, samples / rate}});
  reported.last_printed_rate = rates.back();
}

}  // namespace trawl::runner
