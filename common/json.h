// JSON, and how structs are stored as it.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "common/named_enum.h"

namespace trawl {

using Json = nlohmann::json;

// Text from logs and schedulers can hold any bytes; those that are not UTF-8 become U+FFFD.
template <typename AnyJson>
std::string dump(const AnyJson& value, int indent = -1) {
  return value.dump(indent, ' ', false, AnyJson::error_handler_t::replace);
}

// A value as a person or a command line wants it: a string has no quotes.
inline std::string plain_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump(value);
}

// Null if it is missing or null. A row of the database has an overload that parses what is `structured`.
inline const Json* find_field(const Json& object, const char* key, bool /*structured*/) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

template <typename T>
inline constexpr bool kIsStructured = std::is_class_v<T> && !std::is_same_v<T, std::string>;

template <typename Source, typename T>
void read_value(const Json& value, T& field) {
  // SQL has no truth values.
  if constexpr (std::is_same_v<T, bool> && !std::is_same_v<Source, Json>) {
    field = value != 0;
  } else {
    value.get_to(field);
  }
}

// A missing field keeps its default, so that what an older release wrote still opens.
template <typename Source, typename T>
void read_field(const Source& source, const char* key, T& field) {
  if (const Json* found = find_field(source, key, kIsStructured<T>)) read_value<Source>(*found, field);
}

template <typename Source, typename T>
void read_field(const Source& source, const char* key, std::optional<T>& field) {
  if (const Json* found = find_field(source, key, kIsStructured<T>))
    read_value<Source>(*found, field.emplace());
}

// Null for nothing.
template <typename T>
Json json_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename T>
void write_field(Json& object, const char* key, const T& field) {
  object[key] = field;
}

template <typename T>
void write_field(Json& object, const char* key, const std::optional<T>& field) {
  object[key] = json_or_null(field);
}

// A member's key is its name, unless the struct's kStoredAs gives the one that a stored format has.
struct StoredName {
  std::string_view member;
  const char* key;
};

template <typename Struct>
constexpr const char* key_of(const Struct& /*holder*/, const char* member) {
  if constexpr (requires { Struct::kStoredAs; })
    return Struct::kStoredAs.member == member ? Struct::kStoredAs.key : member;
  return member;
}

}  // namespace trawl

#define TRAWL_READ_FIELD(name) ::trawl::read_field(json, ::trawl::key_of(value, #name), value.name);
#define TRAWL_WRITE_FIELD(name) ::trawl::write_field(json, ::trawl::key_of(value, #name), value.name);

// NOLINTBEGIN(bugprone-macro-parentheses)

// Reads the named members of a struct from a JSON object or a row of the database, and writes them to an
// object.
#define TRAWL_FIELDS(Type, ...)                                                       \
  template <typename Source>                                                          \
  friend void read_fields(const Source& json, Type& value) {                          \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRAWL_READ_FIELD, __VA_ARGS__))          \
  }                                                                                   \
  [[maybe_unused]] friend void write_fields(::trawl::Json& json, const Type& value) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRAWL_WRITE_FIELD, __VA_ARGS__))         \
  }

// Stores the struct as an object of those members. Their names are then part of a stored or printed format.
#define TRAWL_JSON(Type, ...)                                                    \
  TRAWL_FIELDS(Type, __VA_ARGS__)                                                \
  [[maybe_unused]] friend void to_json(::trawl::Json& json, const Type& value) { \
    write_fields(json, value);                                                   \
  }                                                                              \
  [[maybe_unused]] friend void from_json(const ::trawl::Json& json, Type& value) { read_fields(json, value); }

// NOLINTEND(bugprone-macro-parentheses)

template <trawl::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum, void> {
  static void to_json(trawl::Json& json, Enum value) { json = trawl::name_of(value); }

  static void from_json(const trawl::Json& json, Enum& value) {
    const auto named = trawl::enum_named<Enum>(json.get<std::string>());
    if (!named)
      throw trawl::Json::other_error::create(501, trawl::dump(json) + " is not a known name", &json);
    value = *named;
  }
};

template <trawl::NamedEnum Enum, typename T>
struct nlohmann::adl_serializer<std::map<Enum, T>, void> {
  static void to_json(trawl::Json& json, const std::map<Enum, T>& map) {
    json = trawl::Json::object();
    for (const auto& [key, value] : map) json[trawl::name_of(key)] = value;
  }

  static void from_json(const trawl::Json& json, std::map<Enum, T>& map) {
    for (const auto& [key, value] : json.items()) value.get_to(map[trawl::Json(key).get<Enum>()]);
  }
};
