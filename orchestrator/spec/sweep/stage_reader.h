#pragma once

#include "orchestrator/spec/values/settings_reader.h"

namespace trawl::spec {

// A stage with the places that it came from, for the checks that span stages and clusters.
struct StageSource {
  Stage stage;
  Origin origin;
  std::map<std::string, Origin> setting_origins;
  std::vector<Node> gpus;
  // The keys of its exclusions, under their full names.
  std::vector<Node> excluded_names;
  std::vector<Node> excluded_gpus;
};

// The keys that a stage has, and that a sweep may give for all of its stages.
void read_stage_defaults(Mapping& fields, Stage& stage, Diagnostics& diagnostics);

// `inherited` holds sweep-level lists of resources that this stage sweeps unless it sets them itself.
StageSource read_stage(const Node& node, Stage defaults, const Layer& inherited,
                       const SettingsReader& settings, Diagnostics& diagnostics);

// What $TRAWL_PROFILE is to hold, or null.
Json read_profile(const Node& node, Diagnostics& diagnostics);

}  // namespace trawl::spec
