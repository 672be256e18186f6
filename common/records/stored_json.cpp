#include "common/records/stored_json.h"

#include <algorithm>

namespace trawl {
namespace {

// Above what sweeps, events and exports may have.
constexpr int kDeepestStoredJson = 128;

bool is_nested_within(const Json& value, int levels) {
  return !value.is_structured() || (levels > 0 && std::ranges::all_of(value, [&](const Json& part) {
                                      return is_nested_within(part, levels - 1);
                                    }));
}

}  // namespace

Json parse_stored_object(std::string_view text) {
  Json parsed = Json::parse(text, nullptr, false);
  if (!parsed.is_object() || !is_nested_within(parsed, kDeepestStoredJson)) return nullptr;
  return parsed;
}

std::string cause_of(const Json::exception& error) {
  const std::string message = error.what();
  return message.substr(message.find("] ") + 2);
}

Json with_halves(Json value) {
  if (value.is_number_float()) return 0.5;
  if (!value.is_structured()) return value;
  for (Json& part : value) part = with_halves(std::move(part));
  return value;
}

void require_same_fields(const Json& given, const Json& kept, const std::string& name) {
  if (given.is_object() && kept.is_object()) {
    for (const auto& [key, value] : given.items()) {
      if (kept.contains(key)) require_same_fields(value, kept[key], key);
    }
  } else if (given.is_array() && kept.is_array() && given.size() == kept.size()) {
    for (std::size_t i = 0; i < given.size(); ++i) require_same_fields(given[i], kept[i], name);
  } else if (given != kept) {
    throw CorruptData("'" + name + "' has a value that it cannot have");
  }
}

}  // namespace trawl
