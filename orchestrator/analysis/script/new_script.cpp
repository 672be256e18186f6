#include "orchestrator/analysis/script/new_script.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "common/os/paths.h"
#include "orchestrator/analysis/script/shell_commands.h"
#include "orchestrator/scheduler/job_setup.h"
#include "orchestrator/scheduler/rank_launch.h"
#include "orchestrator/spec/sweep/ranks.h"

namespace trawl::analysis {
namespace {

Strings directive_lines(const spec::Site& site, const Request& request) {
  Strings lines = request.directives;
  const scheduler::ScriptSyntax* syntax = site.traits().script;
  if (syntax == nullptr || request.resources.time > 0) return lines;
  std::erase_if(lines, [&](const std::string& line) { return line.starts_with(syntax->time_directive); });
  lines.insert(lines.end(),
               {"# trawl does not know how long your job is. Fill in its time limit, and remove one '#':",
                fmt::format("#{}HH:MM:SS", syntax->time_directive)});
  return lines;
}

Strings software_lines(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  Strings lines;
  if (cluster.site.traits().starts_login_shell) {
    lines = scheduler::search_path_lines(sweep, cluster);
  } else if (!cluster.site.is_remote()) {
    // The job may be submitted from a shell in which the environment is not active.
    for (const char* name : {"CONDA_PREFIX", "VIRTUAL_ENV"}) {
      if (sweep.search_paths.contains(name))
        lines.push_back(
            fmt::format("export PATH={}:\"$PATH\"", shell_line({sweep.search_paths.at(name) + "/bin"})));
    }
  }
  std::ranges::copy(scheduler::setup_lines(sweep, cluster), std::back_inserter(lines));
  lines.push_back(fmt::format("cd {} || exit", shell_line({cluster.workload.cwd})));
  return lines;
}

Strings staging_lines(const spec::Cluster& cluster, const Request& request) {
  const Staging& staging = cluster.workload.staging;
  if (!staging.is_wanted()) return {};
  if (request.params.is_object() && request.params.value(kStorage, Json()) == kSharedStorage &&
      !staging.sources.empty())
    return {"export TRAWL_DATA_DIR=" + shell_line({staging.sources[0]})};
  Strings lines = {fmt::format("TRAWL_DATA_DIR=$(mktemp -d -p \"{}\") && export TRAWL_DATA_DIR || exit",
                               cluster.site.local_disk.empty() ? "${TMPDIR:-/tmp}" : cluster.site.local_disk),
                   "trap 'rm -rf \"$TRAWL_DATA_DIR\"' EXIT"};
  if (request.resources.nodes > 1)
    lines.emplace_back("# These lines stage the data on the first node only. Run them on every node.");
  for (const auto& source : staging.sources) {
    const char* form = !is_archive(source)        ? "cp -RL {}/. \"$TRAWL_DATA_DIR\" || exit"
                       : source.ends_with(".zip") ? "unzip -q {} -d \"$TRAWL_DATA_DIR\" || exit"
                                                  : "tar -xf {} -C \"$TRAWL_DATA_DIR\" || exit";
    lines.push_back(fmt::format(fmt::runtime(form), shell_line({source})));
  }
  if (std::ranges::any_of(staging.sources, is_archive)) {
    lines.emplace_back(R"(find "$TRAWL_DATA_DIR" -maxdepth 1 -name '*.tar' -exec sh -c )"
                       R"('mkdir -p "${0%.tar}" && tar -xf "$0" -C "${0%.tar}" && rm "$0"' {} \;)");
  }
  if (!staging.prepare.empty()) lines.push_back(shell_line(staging.prepare) + " || exit");
  return lines;
}

}  // namespace

std::string new_script(const spec::Sweep& sweep, const spec::Cluster& cluster, const Request& request,
                       const Variant& variant, const std::string& training) {
  Strings body = software_lines(sweep, cluster);
  if (!variant.setup.empty()) body.push_back(trim(variant.setup));
  std::ranges::copy(staging_lines(cluster, request), std::back_inserter(body));
  for (const auto& [name, value] : variant.env)
    body.push_back(fmt::format("export {}={}", name, shell_line({value})));

  std::string line = training;
  if (const auto rules = spec::rank_rules(sweep, cluster, request.gpu)) {
    line.insert(shell_commands(line).at(0).line_begin,
                scheduler::rank_launch(variant.launcher.empty() ? rules->launcher : variant.launcher, *rules,
                                       request.resources));
  }
  std::string text = join(body, "\n") + "\n\n" + line;
  // A word with a placeholder stands between single quotes.
  boost::replace_all(text, "{{data_dir}}", R"('"$TRAWL_DATA_DIR"')");
  boost::replace_all(text, "{{trial_dir}}", R"('"$PWD"')");
  boost::replace_all(text, "{{trial_id}}", R"('"$$"')");
  Strings head = directive_lines(cluster.site, request);
  head.insert(head.begin(), cluster.site.traits().starts_login_shell ? "#!/bin/bash -l" : "#!/bin/bash");
  return join(head, "\n") + "\n\n" + text;
}

}  // namespace trawl::analysis
