#include "orchestrator/spec/yaml/document.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <cmath>

#include "common/error.h"
#include "common/os/paths.h"
#include "common/text/units.h"

namespace trawl::spec {
namespace {

constexpr std::size_t kLongestName = 64;
constexpr std::size_t kMostItems = 10'000;
constexpr std::size_t kLongestComplaint = 1500;

template <typename Parser>
auto parse_at(const Node& node, Parser parser) {
  const std::string& text = node.text();
  try {
    return parser(text);
  } catch (const BadInput& error) {
    node.fail(error.what());
  }
}

std::optional<bool> to_boolean(const std::string& text) {
  const std::string word = lower_case(text);
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

Json typed_scalar(const std::string& text) {
  if (const auto truth = to_boolean(text)) return *truth;
  std::string_view digits = text;
  if (digits.starts_with('+')) digits.remove_prefix(1);
  const auto number = to_number(digits);
  const bool zero_padded = digits.size() > 1 && digits[0] == '0' && std::isdigit(digits[1]) != 0;
  if (!number || zero_padded) return text;
  if (digits.find_first_of(".eE") == std::string_view::npos) {
    std::int64_t whole = 0;
    const bool fits = std::from_chars(digits.data(), digits.data() + digits.size(), whole).ec == std::errc();
    return fits ? Json(whole) : Json(text);
  }
  // 1e3 is a count; 1000.0 was written as a fraction on purpose.
  const bool is_count =
      !contains(digits, ".") && *number == std::floor(*number) && std::abs(*number) < 0x1p53;
  return is_count ? Json(static_cast<std::int64_t>(*number)) : Json(*number);
}

Json to_json_with(const Node& node, Json (*convert_scalar)(const Node&)) {
  if (node.kind == Node::Kind::kScalar) return convert_scalar(node);
  Json result = node.is_map() ? Json::object() : node.is_list() ? Json::array() : Json();
  for (std::size_t i = 0; i < node.items.size(); ++i) {
    (node.is_map() ? result[node.keys[i].scalar] : result[i]) = to_json_with(node.items[i], convert_scalar);
  }
  return result;
}

}  // namespace

std::string Origin::locate(std::string_view message) const {
  // A message may quote a value of any length, and ends with what to do.
  constexpr std::size_t kPart = kLongestComplaint / 5;
  const std::string said =
      message.size() <= kLongestComplaint
          ? std::string(message)
          : fmt::format("{} [...] {}", message.substr(0, kPart), message.substr(message.size() - kPart));
  return line == 0 ? fmt::format("{}: {}", source, said)
                   : fmt::format("{}:{}:{}: {}", source, line, column, said);
}

Node scalar_node(std::string text, const Origin& origin) {
  return {Node::Kind::kScalar, origin, std::move(text)};
}

const Node* Node::find(std::string_view key) const {
  const auto found = std::ranges::find(keys, key, &Node::scalar);
  return found == keys.end() ? nullptr : &items[found - keys.begin()];
}

Node& Node::entry(const Node& key) {
  if (!is_map()) *this = {Kind::kMap, key.origin};
  const auto found = std::ranges::find(keys, key.scalar, &Node::scalar);
  if (found != keys.end()) return items[found - keys.begin()];
  keys.push_back(key);
  return items.emplace_back(Node{.origin = key.origin});
}

void Node::overlay(const Node& other) {
  if (!is_map() || !other.is_map()) {
    *this = other;
    return;
  }
  for (std::size_t i = 0; i < other.keys.size(); ++i) entry(other.keys[i]).overlay(other.items[i]);
}

void Node::fail(std::string_view message) const { throw BadInput(origin.locate(message)); }

const std::string& Node::text() const {
  if (is_null()) fail("a value is missing here");
  if (kind != Kind::kScalar)
    fail(fmt::format("expected a single value, not a {}", is_list() ? "list" : "mapping"));
  return scalar;
}

const std::string& Node::name() const {
  const auto is_safe = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 ||
           contains("_-.", std::string(1, static_cast<char>(letter)));
  };
  if (text().empty() || scalar.size() > kLongestName || !std::ranges::all_of(scalar, is_safe) ||
      scalar[0] == '.' || scalar[0] == '-') {
    fail(fmt::format("'{}' cannot be a name; use up to {} letters, digits, '_', '-' and '.'", scalar,
                     kLongestName));
  }
  return scalar;
}

const std::string& Node::choice(std::string_view what, const Strings& choices) const {
  if (!is_one_of(text(), choices))
    fail(fmt::format("unknown {} '{}'; {}", what, scalar, suggest(scalar, choices)));
  return scalar;
}

bool Node::boolean() const {
  const auto truth = to_boolean(text());
  if (!truth) fail(fmt::format("expected true or false, not '{}'", scalar));
  return *truth;
}

double Node::number() const {
  const Json typed = typed_scalar(text());
  if (!typed.is_number()) fail(fmt::format("expected a number, not '{}'", scalar));
  return typed;
}

std::int64_t Node::integer(std::int64_t least, std::int64_t most) const {
  const double typed = number();
  if (typed != std::floor(typed) || typed < static_cast<double>(least) || typed > static_cast<double>(most)) {
    fail(fmt::format("expected a whole number from {} to {}, not {}", least, most, scalar));
  }
  return static_cast<std::int64_t>(typed);
}

std::int64_t Node::bytes() const { return parse_at(*this, parse_bytes); }

double Node::seconds() const {
  const auto bare = to_number(text());
  return parse_at(*this, [&](const std::string& typed) {
    return parse_duration(bare ? fmt::format("{:f}s", *bare) : typed);
  });
}

double Node::walltime() const {
  const double time = parse_at(*this, parse_duration);
  if (time < 1) fail("a job needs at least 1s");
  return time;
}

double Node::share() const { return parse_at(*this, parse_share); }

fs::path Node::path() const {
  if (text().empty()) fail("the path is empty");
  const fs::path full =
      origin.folder / parse_at(*this, [](const std::string& typed) { return TypedPath(typed).expand(); });
  std::error_code unreadable;
  const fs::path resolved = fs::weakly_canonical(full, unreadable);
  return unreadable ? full.lexically_normal() : resolved;
}

std::vector<Node> Node::list() const {
  if (items.size() > kMostItems)
    fail(fmt::format("this list is above the limit of {} items", format_figure(kMostItems)));
  return is_list() ? items : std::vector{*this};
}

Strings Node::texts() const {
  Strings result;
  for (const Node& item : list()) result.push_back(item.text());
  return result;
}

Json Node::value() const {
  return to_json_with(
      *this, [](const Node& leaf) { return leaf.quoted ? Json(leaf.scalar) : typed_scalar(leaf.scalar); });
}

std::string Node::as_yaml() const {
  if (is_null()) return "null";
  if (kind == Kind::kScalar) {
    const bool is_plain =
        !quoted && !scalar.empty() && scalar != "-" && scalar != "null" &&
        std::ranges::all_of(scalar, [](unsigned char letter) {
          return std::isalnum(letter) != 0 || contains("_-+./=", std::string(1, static_cast<char>(letter)));
        });
    return is_plain ? scalar : dump(Json(scalar));
  }
  Strings parts;
  for (std::size_t i = 0; i < items.size(); ++i)
    parts.push_back((is_map() ? keys[i].as_yaml() + ": " : "") + items[i].as_yaml());
  return is_map() ? "{" + join(parts) + "}" : "[" + join(parts) + "]";
}

std::string Node::as_typed() const {
  return dump(to_json_with(*this, [](const Node& leaf) { return Json(leaf.scalar); }));
}

}  // namespace trawl::spec
