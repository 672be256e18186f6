// Reading a mapping key by key, so that one run reports every mistake in a file.
#pragma once

#include <functional>

#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

class Diagnostics {
 public:
  void error(const Origin& origin, std::string_view message);
  // Once, at the first place that it applies to.
  void warn(const Origin& origin, std::string_view message);
  // Runs `check`, and keeps the BadInput that it throws. False if it threw.
  bool attempt(const std::function<void()>& check);

  const Strings& warnings() const { return warnings_; }
  // Throws one BadInput that lists them all.
  void throw_errors() const;

 private:
  Strings errors_;
  Strings warnings_;
  Strings warned_of_;
};

class Mapping {
 public:
  // `what` completes "unknown key 'x' in ...". Throws unless the node is a mapping.
  Mapping(const Node& map, std::string what, Diagnostics& diagnostics);

  // Calls `reader` if the key has a value.
  void read(const std::string& key, const std::function<void(const Node&)>& reader);
  void require(const std::string& key, const std::function<void(const Node&)>& reader);
  // Reports the keys that were never asked for.
  void finish();

 private:
  const Node& map_;
  std::string what_;
  Diagnostics& diagnostics_;
  Strings known_;
  Strings missing_;
};

// Calls `reader` with each key and value. Throws unless the node is a mapping.
void read_entries(const Node& map, Diagnostics& diagnostics,
                  const std::function<void(const Node&, const Node&)>& reader);

}  // namespace trawl::spec
