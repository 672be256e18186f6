#include "common/text/units.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <regex>

#include "common/error.h"
#include "common/text/text.h"

namespace trawl {
namespace {

// Also keeps std::regex, which recurses for each character, away from long input.
constexpr std::size_t kLongestQuantity = 40;

std::string normalised(std::string_view text) {
  return text.size() > kLongestQuantity ? "" : lower_case(trim(text));
}

std::optional<double> parse_clock(const std::string& text) {
  static const std::regex with_days(R"((\d+)-(\d+)(?::([0-5]?\d))?(?::([0-5]?\d))?)");
  static const std::regex without_days(R"((?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d))");
  std::smatch match;
  const auto part = [&](int index) { return to_number(match.str(index)).value_or(0); };
  if (std::regex_match(text, match, with_days)) {
    return part(1) * kDay + part(2) * kHour + part(3) * kMinute + part(4);
  }
  if (std::regex_match(text, match, without_days)) return part(1) * kHour + part(2) * kMinute + part(3);
  return std::nullopt;
}

std::optional<double> parse_spelled_duration(std::string text) {
  static const std::regex term(R"((\d+\.?\d*|\.\d+) *([a-z]+) *)");
  static const std::map<std::string, double> units = {
      {"ms", 1e-3},         {"s", 1},       {"sec", 1},       {"secs", 1},       {"second", 1},
      {"seconds", 1},       {"m", kMinute}, {"min", kMinute}, {"mins", kMinute}, {"minute", kMinute},
      {"minutes", kMinute}, {"h", kHour},   {"hr", kHour},    {"hrs", kHour},    {"hour", kHour},
      {"hours", kHour},     {"d", kDay},    {"day", kDay},    {"days", kDay}};
  double seconds = 0;
  std::smatch match;
  do {
    if (!std::regex_search(text, match, term, std::regex_constants::match_continuous)) return std::nullopt;
    const auto unit = units.find(match.str(2));
    if (unit == units.end()) return std::nullopt;
    seconds += std::stod(match.str(1)) * unit->second;
    text = match.suffix();
  } while (!text.empty());
  return seconds;
}

}  // namespace

std::int64_t parse_bytes(std::string_view text) {
  static const std::regex size(R"((\d+\.?\d*) *(?:([kmgt])i?b?|b))");
  const std::string typed = normalised(text);
  std::smatch match;
  if (!std::regex_match(typed, match, size)) {
    throw BadInput(fmt::format("'{}' is not a size; give a number and a unit, such as 32G or 512MB", text));
  }
  const auto power = match[2].matched ? std::string_view("bkmgt").find(match.str(2)) : 0;
  const double bytes = std::stod(match.str(1)) * std::pow(1024, power);
  if (bytes > 0x1p50) throw BadInput(fmt::format("'{}' is above the limit of 1024T", text));
  return std::llround(bytes);
}

double parse_duration(std::string_view text) {
  const std::string typed = normalised(text);
  if (typed == "0") return 0;
  if (to_number(typed)) {
    throw BadInput(fmt::format("'{0}' has no unit; write {0}s, {0}m or {0}h", text));
  }
  auto seconds = parse_clock(typed);
  if (!seconds) seconds = parse_spelled_duration(typed);
  if (!seconds) {
    throw BadInput(
        fmt::format("'{}' is not a duration; write it like 90s, 1h30m, 12:00:00 or 1-00:00:00", text));
  }
  if (*seconds > 366 * kDay) throw BadInput(fmt::format("'{}' is above the limit of a year", text));
  return *seconds;
}

double parse_share(std::string_view text) {
  std::string typed = normalised(text);
  const bool percent = typed.ends_with('%');
  if (percent) typed.pop_back();
  const double share = to_number(trim(typed)).value_or(-1) / (percent ? 100 : 1);
  if (share < 0 || share >= 1) {
    throw BadInput(fmt::format("'{}' is not a share below 100%; write it like 2% or 0.02", text));
  }
  return share;
}

std::string format_bytes(std::int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  std::size_t power = 0;
  for (; amount >= 1024 && power < 4; ++power) amount /= 1024;
  return fmt::format("{:.4g}{}", amount, std::string_view("BKMGT")[power]);
}

std::string format_duration(double seconds) {
  if (seconds < 10) return fmt::format("{:g}s", std::round(seconds * 10) / 10);
  const std::int64_t whole = std::llround(seconds);
  const auto two_units = [](std::int64_t large, char large_unit, std::int64_t small, char small_unit) {
    return fmt::format("{}{}", large, large_unit) +
           (small == 0 ? "" : fmt::format("{}{}", small, small_unit));
  };
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return two_units(whole / 60, 'm', whole % 60, 's');
  if (whole < 86400) return two_units(whole / 3600, 'h', whole / 60 % 60, 'm');
  return two_units(whole / 86400, 'd', whole / 3600 % 24, 'h');
}

std::string format_clock(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds));
  return fmt::format("{:02}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string format_figure(double value) {
  if (std::abs(value) < 999.5 || std::abs(value) >= 1e15) return fmt::format("{:.3g}", value);
  return (value < 0 ? "-" : "") + fmt::format("{}", fmt::group_digits(std::llround(std::abs(value))));
}

}  // namespace trawl
