// Splitting, joining and wording text.
#pragma once

#include <fmt/format.h>
#include <algorithm>
#include <concepts>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "common/named_enum.h"

namespace trawl {

using Strings = std::vector<std::string>;

std::string trim(std::string_view text);
std::string lower_case(std::string_view text);
Strings split(std::string_view text, char separator);
// Trimmed, without the empty ones.
Strings lines_of(std::string_view text);
std::string join(const Strings& parts, std::string_view separator = ", ");
// "1 trial", "2 trials".
std::string counted(double count, std::string_view noun);
std::string counted(std::integral auto count, std::string_view noun) {
  return counted(static_cast<double>(count), noun);
}
// Its CRC-32, as eight hex digits.
std::string digest_of(std::string_view text);
// Never in the middle of a character.
std::string cut_to(std::string text, std::size_t most_bytes);
// The whole of `text` as a finite number.
std::optional<double> to_number(std::string_view text);

// Nothing unless one is close enough to be what was meant.
std::optional<std::string> closest_to(std::string_view name, const Strings& candidates);

// What to say after "unknown name": the closest candidate if one is close, otherwise all of them.
std::string suggest(std::string_view name, const Strings& candidates);

inline std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

// False for the later bytes of a character in UTF-8.
inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Range, typename Item>
bool is_one_of(const Item& item, const Range& range) {
  return std::find(std::begin(range), std::end(range), item) != std::end(range);
}

template <NamedEnum Enum>
Strings all_names() {
  const auto names = names_of(Enum{});
  return {names.begin(), names.end()};
}

}  // namespace trawl

template <trawl::NamedEnum Enum>
struct fmt::formatter<Enum> : fmt::formatter<fmt::string_view> {
  auto format(Enum value, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(trawl::name_of(value), context);
  }
};
