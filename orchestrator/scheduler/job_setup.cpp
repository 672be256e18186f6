#include "orchestrator/scheduler/job_setup.h"

#include <fmt/format.h>

#include "orchestrator/spec/site/job_template.h"

namespace trawl::scheduler {
namespace {

const Strings kPathLists = {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH"};
// A venv may be built on a conda environment, so it comes later, and ends up first on the PATH.
const Strings kEnvironmentFolders = {"CONDA_PREFIX", "VIRTUAL_ENV"};

std::string export_line(const std::string& name, const std::string& value) {
  return fmt::format("export {}={}{}", name, spec::shell_quote(value),
                     is_one_of(name, kPathLists) ? fmt::format("\"${{{0}:+:${0}}}\"", name) : "");
}

// A cluster behind SSH takes its own, once the sweep is there.
Environment search_paths_on(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  return cluster.site.is_remote() ? Environment{} : sweep.search_paths;
}

}  // namespace

Environment current_search_paths() {
  Environment paths = current_environment();
  std::erase_if(paths, [](const auto& variable) {
    return variable.second.empty() ||
           (!is_one_of(variable.first, kPathLists) && !is_one_of(variable.first, kEnvironmentFolders));
  });
  return paths;
}

Strings search_path_lines(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  Strings lines;
  for (const auto& [name, value] : search_paths_on(sweep, cluster)) lines.push_back(export_line(name, value));
  return lines;
}

Strings setup_lines(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  Strings lines = cluster.site.setup;
  if (lines.empty()) return lines;
  // The lines may be what creates the folder.
  if (!cluster.workload.cwd.empty())
    lines.insert(lines.begin(), fmt::format("if [ -d {0} ]; then cd {0} || exit; fi",
                                            spec::shell_quote(cluster.workload.cwd)));
  if (!cluster.site.setup_is_shipped) return lines;
  const Environment paths = search_paths_on(sweep, cluster);
  for (const auto& name : kEnvironmentFolders) {
    if (!paths.contains(name)) continue;
    lines.push_back(export_line(name, paths.at(name)));
    lines.push_back(export_line("PATH", paths.at(name) + "/bin"));
  }
  return lines;
}

}  // namespace trawl::scheduler
