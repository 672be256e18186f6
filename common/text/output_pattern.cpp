#include "common/text/output_pattern.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/regex.hpp>
#include <cmath>

#include "common/error.h"
#include "common/trial/objective.h"

namespace trawl {
namespace {

// Never a part of a number, such as the 5 of 412,5.
constexpr const char* kNumberPattern =
    R"((?<![\d.])(?<!\d[,_])([-+]?(?:(?i:nan|inf(?:inity)?)\b|(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?)"
    R"((?:[eE][-+]?\d+)?(?![\d_]|[.,]\d))))";

// Programs pad their figures, so any spaces match any others.
std::string literally(const std::string& text) {
  static const boost::regex special(R"([^\w\s\x80-\xff<>'`])");
  static const boost::regex spaces(R"(\s+)");
  return boost::regex_replace(boost::regex_replace(text, special, R"(\\$&)"), spaces, R"(\\s*)");
}

std::string as_expression(const std::string& pattern) {
  const auto gap = pattern.find("{}");
  // Python's named groups have a P that Perl's lack.
  if (gap == std::string::npos) return boost::replace_all_copy(pattern, "(?P<", "(?<");
  if (pattern.find("{}", gap + 1) != std::string::npos)
    throw BadInput("a pattern has one {}, for its number");
  return literally(pattern.substr(0, gap)) + R"(\s*)" + kNumberPattern + literally(pattern.substr(gap + 2));
}

}  // namespace

struct OutputPattern::Expression {
  boost::regex regex;
};

OutputPattern::OutputPattern(const std::string& pattern) {
  try {
    expression_ = std::make_shared<Expression>(Expression{boost::regex(as_expression(pattern))});
  } catch (const boost::regex_error& error) {
    throw BadInput(fmt::format("this is not a regular expression: {}", error.what()));
  }
  if (expression_->regex.mark_count() == 0) {
    throw BadInput(
        R"(the pattern does not say where its number is; write "{} examples/sec", or '([\d.]+) examples/sec')");
  }
}

std::optional<double> OutputPattern::find_in(const std::string& line) const {
  boost::smatch match;
  try {
    if (!boost::regex_search(line, match, expression_->regex)) return std::nullopt;
  } catch (const std::runtime_error&) {
    throw Failure("it takes too long to match; make it simpler");
  }
  const std::string figure = boost::replace_all_copy(trim(match.str(1)), ",", "");
  return to_number(figure.starts_with('+') ? figure.substr(1) : figure).value_or(NAN);
}

bool gives_rate(const std::string& metric) {
  return metric == kRateMetric || metric == kStepRateMetric || metric == kStepTimeMetric;
}

}  // namespace trawl
