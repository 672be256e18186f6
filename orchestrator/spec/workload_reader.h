#pragma once

#include "orchestrator/spec/fields.h"
#include "orchestrator/spec/sweep.h"

namespace trawl::spec {

// A file or program that the workload needs, and this machine lacks.
struct Absence {
  Origin origin;
  std::string message;
};

// `folder` is where trials run unless the workload says otherwise.
Workload read_workload(const Node& node, const fs::path& folder, Problems& problems,
                       std::vector<Absence>& absences);

// Whether a program can be expected to see the parameter: by a placeholder, or by reading $TRAWL_PARAMS.
bool receives_parameter(const Cluster& cluster, const Stage& stage, const std::string& name);
// The placeholders in its command and environment.
Strings placeholders_of(const Cluster& cluster, const Stage& stage);

}  // namespace trawl::spec
