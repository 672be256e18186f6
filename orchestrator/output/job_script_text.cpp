#include "orchestrator/output/job_script_text.h"

#include <fmt/format.h>

#include "common/text/units.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/site/job_template.h"

namespace trawl::output {

Json job_script_json(const spec::Sweep& sweep) {
  const spec::Cluster& cluster = sweep.clusters[0];
  if (!cluster.script) return nullptr;
  const std::string& gpu = cluster.starting_gpu;
  const Strings& command = cluster.workload.command;
  Resources resources = resources_in(spec::starting_settings(cluster, gpu), gpu);
  resources.time = cluster.script->time;
  return {{"file", cluster.script->path},
          {"arguments", Strings(command.begin() + 2, command.end())},
          {"cwd", cluster.workload.cwd},
          {"account", json_or_null(unless_empty(cluster.site.account))},
          {"gpu", json_or_null(unless_empty(gpu))},
          {"resources", resources},
          {"left_out", cluster.script->left_out}};
}

std::string describe_job_script(const spec::Sweep& sweep) {
  const spec::Cluster& cluster = sweep.clusters[0];
  if (!cluster.script) return "";
  const spec::JobScript& script = *cluster.script;
  Strings call(cluster.workload.command.begin() + 1, cluster.workload.command.end());
  call[0] = fs::proximate(script.path);
  for (std::string& word : call) word = spec::shell_quote(word);
  std::string text = fmt::format("\nIt measures {}", one_line(join(call, " ")));
  if (!cluster.starting_gpu.empty()) text += ", starting on " + cluster.starting_gpu;
  if (!cluster.site.account.empty()) text += ", with the account " + one_line(cluster.site.account);
  text += script.time ? fmt::format(". The real job's time limit is {}.\n", format_duration(*script.time))
                      : ".\n";
  if (script.left_out.empty() || cluster.site.is_local()) return text;
  text += "The sweep's jobs leave out these directives:\n";
  for (const auto& note : script.left_out) {
    text += fmt::format("  {}{}: {}\n", one_line(note.directive),
                        note.line > 0 ? fmt::format(" (line {})", note.line) : "", note.reason);
  }
  return text;
}

}  // namespace trawl::output
