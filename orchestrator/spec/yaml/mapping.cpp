#include "orchestrator/spec/yaml/mapping.h"

#include <fmt/format.h>
#include "common/error.h"

namespace trawl::spec {
namespace {

constexpr std::size_t kMostListed = 50;

// A value that several clusters or stages share is read more than once.
bool add_once(Strings& messages, std::string message) {
  if (messages.size() == kMostListed || is_one_of(message, messages)) return false;
  messages.push_back(std::move(message));
  return true;
}

void require_map(const Node& node) {
  if (!node.is_map()) node.fail("expected a mapping here, such as {key: value}");
}

// "{batch_size:64}" is one key with no value.
std::optional<std::string> missing_space(const Node& key) {
  if (!contains(key.scalar, ":")) return std::nullopt;
  return fmt::format("'{}' is read as one word; put a space after the colon", key.scalar);
}

}  // namespace

void Diagnostics::error(const Origin& origin, std::string_view message) {
  add_once(errors_, origin.locate(message));
}

void Diagnostics::warn(const Origin& origin, std::string_view message) {
  if (add_once(warned_of_, std::string(message)))
    warnings_.push_back(origin.locate(fmt::format("warning: {}", message)));
}

bool Diagnostics::attempt(const std::function<void()>& check) {
  if (errors_.size() == kMostListed) return false;
  try {
    check();
    return true;
  } catch (const BadInput& error) {
    add_once(errors_, error.what());
    return false;
  }
}

void Diagnostics::throw_errors() const {
  if (errors_.empty()) return;
  throw BadInput(join(errors_, "\n") + (errors_.size() == kMostListed ? "\nThere may be more." : ""));
}

Mapping::Mapping(const Node& map, std::string what, Diagnostics& diagnostics)
    : map_(map), what_(std::move(what)), diagnostics_(diagnostics) {
  require_map(map);
}

void Mapping::read(const std::string& key, const std::function<void(const Node&)>& reader) {
  known_.push_back(key);
  if (const Node* value = map_.find(key); value != nullptr && !value->is_null())
    diagnostics_.attempt([&] { reader(*value); });
}

void Mapping::require(const std::string& key, const std::function<void(const Node&)>& reader) {
  if (const Node* value = map_.find(key); value == nullptr || value->is_null()) missing_.push_back(key);
  read(key, reader);
}

void Mapping::finish() {
  for (const Node& key : map_.keys) {
    if (is_one_of(key.scalar, known_)) continue;
    diagnostics_.error(
        key.origin, missing_space(key).value_or(fmt::format("unknown key '{}' in {}; {}", key.scalar, what_,
                                                            suggest(key.scalar, known_))));
  }
  for (const auto& key : missing_) diagnostics_.error(map_.origin, fmt::format("{} needs '{}'", what_, key));
}

void read_entries(const Node& map, Diagnostics& diagnostics,
                  const std::function<void(const Node&, const Node&)>& reader) {
  require_map(map);
  for (std::size_t i = 0; i < map.keys.size(); ++i) {
    diagnostics.attempt([&] {
      if (const auto slip = missing_space(map.keys[i]); slip && map.items[i].is_null())
        map.keys[i].fail(*slip);
      reader(map.keys[i], map.items[i]);
    });
  }
}

}  // namespace trawl::spec
