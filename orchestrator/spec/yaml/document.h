// A YAML file as a tree in which every value remembers where it was written.
#pragma once

#include "common/json.h"
#include "common/os/files.h"
#include "common/text/text.h"

namespace trawl::spec {

inline constexpr int kDeepestNesting = 32;

struct Origin {
  // A file's name as the user gave it, or a command-line option.
  std::string source;
  // Where relative paths start. Every value has a copy, and an fs::path is several times the size.
  std::string folder;
  int line = 0;
  int column = 0;

  // "sweep.yaml:3:7: message"
  std::string locate(std::string_view message) const;
};

// The typed readers throw BadInput, located at the value.
struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  Origin origin;
  std::string scalar;
  bool quoted = false;
  // A list's items, or a map's values.
  std::vector<Node> items;
  // A map's keys, in step with `items`.
  std::vector<Node> keys;

  bool is_null() const { return kind == Kind::kNull; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_map() const { return kind == Kind::kMap; }
  const Node* find(std::string_view key) const;
  // Adds the key, with no value, if it is missing.
  Node& entry(const Node& key);
  // Maps are merged key by key; anything else is replaced.
  void overlay(const Node& other);

  [[noreturn]] void fail(std::string_view message) const;

  const std::string& text() const;
  // Letters, digits, '_', '-' and '.': safe in a file name or a scheduler directive.
  const std::string& name() const;
  const std::string& choice(std::string_view what, const Strings& choices) const;
  bool boolean() const;
  double number() const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  std::int64_t bytes() const;
  // A bare number is seconds.
  double seconds() const;
  // A bare number is refused, because some schedulers would read minutes and others seconds.
  double walltime() const;
  double share() const;
  // Absolute. A leading ~ or $VARIABLE is expanded.
  fs::path path() const;
  // A list's items; a single value stands for a list of one. Too long a list is refused.
  std::vector<Node> list() const;
  Strings texts() const;
  // With YAML 1.2's types: 1e-3 is a number, while 12:00:00, 007 and "1" are text.
  Json value() const;
  // As one line of YAML that parse_document reads back, with every scalar as its text.
  std::string as_typed() const;
  // As one line of YAML for people to copy, with quotes only where they are needed.
  std::string as_yaml() const;
};

Node parse_document(const std::string& text, const Origin& origin);
Node load_document(const fs::path& path);
Node scalar_node(std::string text, const Origin& origin);

}  // namespace trawl::spec
