// Reads the places in a file that give settings: params, env, resources and sweep.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

// What one level of a file (site, sweep, cluster or stage) sets and sweeps.
struct Layer {
  Settings fixed = Settings::object();
  std::vector<Axis> axes;
  std::map<std::string, Origin> origins;
};

class SettingsReader {
 public:
  // The built-in worker's parameters are known, so they are checked by name and value.
  SettingsReader(Diagnostics& diagnostics, bool builtin) : diagnostics_(diagnostics), builtin_(builtin) {}

  // The keys params, env, resources and trial_timeout.
  void read_fixed(Mapping& fields, Layer& layer) const;
  void read_resources(const Node& map, Layer& layer) const;
  void read_sweep(const Node& map, Layer& layer) const;
  // For levels that cannot sweep.
  void refuse_axes(const Layer& layer, std::string_view where) const;

  // "cpus" becomes "resources.cpus", and so on.
  std::string setting_name(const Node& key) const;
  Json setting_value(const std::string& name, const Node& node) const;

 private:
  std::vector<Node> values_to_try(const Node& key, const Node& values, const Axis& axis) const;
  void add_axis(const Node& key, const Node& values, Layer& layer) const;
  void add_fixed(const Node& key, const Node& typed, Layer& layer) const;

  Diagnostics& diagnostics_;
  bool builtin_;
  // A short range stands for many.
  mutable std::size_t swept_values_ = 0;
};

}  // namespace trawl::spec
