// JSON, and how structs are stored as it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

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

// A missing field keeps its default, so that what an older release wrote still opens.
template <typename T>
void read_field(const Json& object, const char* name, T& field) {
  if (auto found = object.find(name); found != object.end()) found->get_to(field);
}
template <typename T>
void read_field(const Json& object, const char* name, std::optional<T>& field) {
  if (auto found = object.find(name); found != object.end() && !found->is_null()) field = found->get<T>();
}
template <typename T>
void write_field(Json& object, const char* name, const T& field) {
  object[name] = field;
}
template <typename T>
void write_field(Json& object, const char* name, const std::optional<T>& field) {
  object[name] = field ? Json(*field) : Json();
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

// Stores the named members of a struct as a JSON object. The names are then part of a stored format.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRAWL_JSON(Type, ...)                                                 \
  friend void to_json(::trawl::Json& json, const Type& value) {               \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRAWL_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                           \
  friend void from_json(const ::trawl::Json& json, Type& value) {             \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(TRAWL_READ_FIELD, __VA_ARGS__))  \
  }
// NOLINTEND(bugprone-macro-parentheses)
