// A sweep's `workload`, and whether the files that it names are there.
#pragma once

#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

// A file or program that the workload needs, and this machine lacks.
struct Absence {
  Origin origin;
  std::string message;
};

// The file that its command has Python run, if that is plain to see.
std::optional<fs::path> python_script(const Workload& workload);

// Puts the site's paths in for {{datasets.NAME}}.
void fill_in_datasets(Node& workload, const Site& site, Diagnostics& diagnostics);

// `folder` is where trials run unless the workload says otherwise.
Workload read_workload(const Node& node, const fs::path& folder, Diagnostics& diagnostics,
                       std::vector<Absence>& absences);

// Errors if nothing can make them appear before a trial runs, and otherwise warnings.
void report_absences(const Cluster& cluster, const std::vector<Absence>& absences, bool on_its_machine,
                     Diagnostics& diagnostics);

// Reads the workload of a cluster behind SSH again, on that cluster, where its paths mean something.
// Returns the warnings, and throws the errors.
Strings resolve_remote_workload(Cluster& cluster, const fs::path& folder);

}  // namespace trawl::spec
