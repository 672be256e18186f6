// A pattern that takes one figure from a line that a program prints.
#pragma once

#include <memory>
#include <optional>
#include <string>

namespace trawl {

// Beside the rate itself, these figures give one, with the batch size.
inline constexpr const char* kStepRateMetric = "steps_per_s";
inline constexpr const char* kStepTimeMetric = "step_s";
// What the Python reporter saw such a step to hold.
inline constexpr const char* kStepSamplesMetric = "samples_per_step";

class OutputPattern {
 public:
  // Plain text with {} for the number, or a regular expression whose first group is it. Throws BadInput.
  explicit OutputPattern(const std::string& pattern);

  // NaN if what matched is no finite number. Throws Failure if the expression is too costly to match.
  std::optional<double> find_in(const std::string& line) const;

 private:
  struct Expression;
  std::shared_ptr<const Expression> expression_;
};

bool gives_rate(const std::string& metric);

}  // namespace trawl
