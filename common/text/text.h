// Splitting, joining and wording text.
#pragma once

#include <algorithm>
#include <concepts>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

// What to say after "unknown name": the closest candidate if one is close, otherwise all of them.
std::string suggest(std::string_view name, const Strings& candidates);

// False for the later bytes of a character in UTF-8.
inline bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <typename Range, typename Item>
bool is_one_of(const Item& item, const Range& range) {
  return std::find(std::begin(range), std::end(range), item) != std::end(range);
}

}  // namespace trawl
