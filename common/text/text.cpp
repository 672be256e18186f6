#include "common/text/text.h"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <boost/crc.hpp>
#include <charconv>
#include <cmath>
#include <numeric>

namespace trawl {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter != to[i - 1])});
      diagonal = row[i];
      row[i] = best;
    }
  }
  return row.back();
}

}  // namespace

std::string trim(std::string_view text) { return boost::trim_copy(std::string(text)); }

std::string lower_case(std::string_view text) { return boost::to_lower_copy(std::string(text)); }

Strings split(std::string_view text, char separator) {
  Strings parts;
  boost::split(parts, text, [separator](char letter) { return letter == separator; });
  return parts;
}

Strings lines_of(std::string_view text) {
  Strings lines = split(text, '\n');
  for (auto& line : lines) boost::trim(line);
  std::erase(lines, "");
  return lines;
}

std::string join(const Strings& parts, std::string_view separator) {
  return boost::join(parts, std::string(separator));
}

std::string counted(double count, std::string_view noun) {
  return fmt::format("{:.15g} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<double> to_number(std::string_view text) {
  double number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc() || end != last || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<std::string> closest_to(std::string_view name, const Strings& candidates) {
  if (candidates.empty()) return std::nullopt;
  const std::string wanted = lower_case(name);
  const auto distance = [&](const std::string& other) { return edit_distance(wanted, lower_case(other)); };
  const auto closest = std::ranges::min_element(candidates, {}, distance);
  return distance(*closest) <= std::max<std::size_t>(2, wanted.size() / 2) ? std::optional(*closest)
                                                                           : std::nullopt;
}

std::string suggest(std::string_view name, const Strings& candidates) {
  if (const auto closest = closest_to(name, candidates)) return fmt::format("the closest is '{}'", *closest);
  return candidates.empty() ? "there are none" : "the choices are " + join(candidates);
}

std::string digest_of(std::string_view text) {
  boost::crc_32_type checksum;
  checksum.process_bytes(text.data(), text.size());
  return fmt::format("{:08x}", checksum.checksum());
}

std::string cut_to(std::string text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return text;
  while (most_bytes > 0 && !starts_character(text[most_bytes])) --most_bytes;
  text.resize(most_bytes);
  return text;
}

}  // namespace trawl
