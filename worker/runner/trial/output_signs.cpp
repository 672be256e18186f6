#include "worker/runner/trial/output_signs.h"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <boost/regex.hpp>

#include "common/text/output_pattern.h"
#include "common/trial/trial.h"

namespace trawl::runner {
namespace {

constexpr std::size_t kLongestLineSearched = 1000;
// A bare assertion says what it tested a few lines further up.
constexpr std::size_t kLinesOfLastWords = 4;

boost::regex in_any_case(const char* expression) { return boost::regex(expression, boost::regex::icase); }

// From Python, from C++, and from the fatal checks of TensorFlow and JAX.
bool is_exception(const std::string& line) {
  static const boost::regex exception(
      R"(^(?:\[\w+\]: ?|\d+: )?(?:[\w.]*(?:Error|Exception)(?::|$)|what\(\):|terminate called |F\d{4} ))");
  return boost::regex_search(line, exception);
}

// A launcher's own, which only says that its child has failed.
bool is_launchers_exception(const std::string& line) {
  static const boost::regex passed_on("(?:ChildFailed|CalledProcess)Error|Process(?:Raised|Exited)Exception");
  return boost::regex_search(line, passed_on);
}

bool reports_lack_of_memory(const std::string& line) {
  static const boost::regex lack =
      in_any_case(fmt::format("{}", fmt::join(protocol::kAllocationFailed, "|")).c_str());
  static const boost::regex hint = in_any_case(R"(\b(?:if|avoid|may|might|warning)\b)");
  boost::smatch match;
  return boost::regex_search(line, match, lack) && !boost::regex_search(match.prefix().str(), hint);
}

struct RateSpelling {
  const char* metric;
  // Its groups are the text before the number, and the text after it.
  boost::regex expression;
};

RateSpelling unit_after(const char* metric, const char* unit) {
  return {metric, in_any_case(fmt::format(R"(()\d( ?(?:{}))\b)", unit).c_str())};
}

RateSpelling label_before(const char* metric, const char* label) {
  return {metric, in_any_case(fmt::format(R"(\b((?:{}) ?[:=|]? ?) *\d())", label).c_str())};
}

// The most telling first.
std::vector<RateSpelling> rate_spellings() {
  const auto per_second = [](const char* things) {
    return fmt::format("(?:{})s?(?: ?/ ?|[ _]per[ _])s(?:ec(?:ond)?)?", things);
  };
  const std::string samples = per_second("sample|example|image|img|im|ex|sequence|seq|frame");
  const std::string steps = per_second("step|it|iter|batch|batche|update");
  const std::string tokens = per_second("token|tok|word");
  const char* step_time = "s(?:ec(?:ond)?s?)?(?: ?/ ?| per )(?:step|iter|it|batch)";
  // In "loss 0.3 img/s: 200", the number before the unit is not the rate.
  const auto as_unit = [](const std::string& unit) { return fmt::format(R"((?:{})(?! ?[:=]))", unit); };
  return {unit_after(kRateMetric, as_unit(samples).c_str()),
          label_before(kRateMetric, (samples + "|throughput|fps|sps").c_str()),
          unit_after(kStepRateMetric, as_unit(steps).c_str()),
          label_before(kStepRateMetric, steps.c_str()),
          unit_after(kStepTimeMetric, as_unit(step_time).c_str()),
          label_before(kStepTimeMetric, step_time),
          unit_after(kRateMetric, as_unit(tokens).c_str()),
          label_before(kRateMetric, tokens.c_str())};
}

}  // namespace

std::optional<std::string> final_memory_error(const Strings& log) {
  for (auto line = log.rbegin(); line != log.rend(); ++line) {
    if (is_exception(*line) && !is_launchers_exception(*line))
      return reports_lack_of_memory(*line) ? std::optional(*line) : std::nullopt;
  }
  static const boost::regex error_message = in_any_case("error|fatal|failed|cannot|abort|^(?:cuda )?out of");
  if (log.empty() || !boost::regex_search(log.back(), error_message) || !reports_lack_of_memory(log.back()))
    return std::nullopt;
  return log.back();
}

bool ends_for_lack_of_gpu(const Strings& log) {
  static const boost::regex lack = in_any_case(
      R"(\bno (?:supported |visible |available )?(?:cuda|gpu|nvidia)|not compiled with cuda|)"
      R"(\b(?:cuda|gpus?)(?: devices?)?(?: is| are| was)? (?:not available|unavailable|not found|required)|)"
      R"((?:needs?|requires?) (?:an? |at least one )?(?:cuda|gpu)|only supported with gpus|)"
      R"(deserialize object on a cuda device|assert torch\.cuda\.(?:is_available|device_count)|)"
      R"(unable to initialize backend '(?:cuda|gpu)')");
  // A program that fell back to the CPU may have said so just before it crashed for another reason.
  const auto last = std::find_if(log.rbegin(), log.rend(), [](const std::string& line) {
    return is_exception(line) && !is_launchers_exception(line);
  });
  const auto from = last == log.rend() ? log.rbegin() : last;
  const auto lines = std::min<std::ptrdiff_t>(
      log.rend() - from, last != log.rend() && last->ends_with("AssertionError") ? kLinesOfLastWords : 1);
  return std::any_of(from, from + lines,
                     [](const std::string& line) { return boost::regex_search(line, lack); });
}

bool looks_like_training(const std::string& line) {
  static const boost::regex progress = in_any_case(R"((?:loss|\bstep|\biter(?:ation)?|\bepoch)\W{0,4}\d)");
  return boost::regex_search(line, progress);
}

std::optional<std::string> suggest_rate_pattern(const Strings& log) {
  static const std::vector<RateSpelling> spellings = rate_spellings();
  for (const auto& [metric, expression] : spellings) {
    for (auto line = log.rbegin(); line != log.rend(); ++line) {
      boost::smatch match;
      if (!boost::regex_search(*line, match, expression)) continue;
      const std::string pattern = match.str(1) + "{}" + match.str(2);
      if (OutputPattern(pattern).find_in(*line) > 0) return fmt::format("{}: \"{}\"", metric, pattern);
    }
  }
  return std::nullopt;
}

void remove_terminal_controls(std::string& line) {
  for (auto start = line.find("\x1b["); start != std::string::npos; start = line.find("\x1b[", start)) {
    const auto last = line.find_first_not_of("0123456789;?", start + 2);
    line.erase(start, last == std::string::npos ? last : last + 1 - start);
  }
}

Strings printed_lines(std::string output) {
  std::ranges::replace(output, '\r', '\n');
  Strings lines = lines_of(output);
  for (std::string& line : lines) {
    line = cut_to(std::move(line), kLongestLineSearched);
    remove_terminal_controls(line);
  }
  return lines;
}

}  // namespace trawl::runner
