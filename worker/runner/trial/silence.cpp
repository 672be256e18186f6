#include "worker/runner/trial/silence.h"

#include <fmt/format.h>

#include "common/text/units.h"
#include "worker/runner/trial/output_signs.h"

namespace trawl::runner {
namespace {

constexpr double kLongestUnseenTraining = kMinute;
// Fewer may be the stages of a script that sets things up.
constexpr int kFewestTrainingLines = 6;
constexpr double kLongestIdleness = 2 * kMinute;
constexpr double kLeastDataRead = kMebibyte;

}  // namespace

std::optional<std::string> SilenceWatch::look(const SignsOfLife& signs) {
  // It may be indexing its data or compiling, for as long as it likes.
  if (signs.startup > Startup::kAwaitsOptimizer) return std::nullopt;
  if (const auto lines = std::ranges::count_if(signs.lines, looks_like_training); lines > 0) {
    if (training_lines_ == 0) first_training_line_ = signs.seconds;
    training_lines_ += static_cast<int>(lines);
    if (training_lines_ >= kFewestTrainingLines &&
        signs.seconds - first_training_line_ >= kLongestUnseenTraining) {
      return fmt::format("it seemed to train for {}, but reported no steps and made no PyTorch optimizer",
                         format_duration(kLongestUnseenTraining));
    }
  }
  if (!signs.lines.empty() || !signs.bytes_read || *signs.bytes_read >= bytes_read_ + kLeastDataRead) {
    last_activity_ = signs.seconds;
    bytes_read_ = signs.bytes_read.value_or(0);
  }
  if (signs.startup != Startup::kSilent || signs.seconds - last_activity_ < kLongestIdleness)
    return std::nullopt;
  return fmt::format("for {} it reported no steps, printed nothing and read no data",
                     format_duration(kLongestIdleness));
}

}  // namespace trawl::runner
