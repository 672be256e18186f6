// Enums whose values are stored and printed by name. Header-only, so that the worker builds alone.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <type_traits>

namespace trawl {

// Such an enum has a function names_of() beside it, which gives the names in the order of the values.
template <typename Enum>
concept NamedEnum = std::is_enum_v<Enum> && requires(Enum value) {
  names_of(value);
};

template <NamedEnum Enum>
constexpr const char* name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <NamedEnum Enum>
constexpr std::optional<Enum> enum_named(std::string_view name) {
  const auto names = names_of(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace trawl
