#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "common/error.h"
#include "common/os/files.h"
#include "common/os/processes.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/control/builtin_worker.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/spec/sweep/sweep_reader.h"

namespace trawl::cli {
namespace {

// As templates/init/example.yaml names it.
constexpr const char* kExampleProgram = "trawl_example.py";

std::string starting_text(const std::string& name) {
  return spec::embedded_file(fmt::format("templates/init/{}.yaml", name));
}

// For editors. An installed trawl lies in bin or in libexec/trawl; one that was only copied has no schemas.
std::string schema_comment(const std::string& kind) {
  for (const char* prefix : {"..", "../.."}) {
    const fs::path schema = this_program().parent_path() / prefix / "share/trawl" / (kind + ".schema.json");
    if (std::error_code unreadable; fs::exists(schema, unreadable))
      return fmt::format("# yaml-language-server: $schema={}\n", schema.lexically_normal().string());
  }
  return "";
}

bool has_builtin_worker(const Arguments& arguments) {
  try {
    control::find_worker({}, chosen_store(arguments));
    return true;
  } catch (const Failure&) {
    return false;
  }
}

// Returns its path as it is best shown.
fs::path write_starting_file(const Arguments& arguments, const std::string& kind, const std::string& text) {
  fs::path path = fs::absolute(arguments.first().value_or("."));
  if (fs::is_directory(path)) path /= kind + ".yaml";
  fs::path shown = fs::proximate(path);
  if (!create_once(
          path, schema_comment(kind) + boost::replace_all_copy(
                                           text, "THIS_FILE", spec::shell_quote(path.filename().string())))) {
    throw BadInput(
        fmt::format("trawl: {} exists already, and was left as it is; give another name", shown.string()));
  }
  return shown;
}

int write_sweep_of_script(const Arguments& arguments) {
  const spec::Sweep sweep =
      spec::load_sweep({.clusters = {scheduler::kLocal}, .command = arguments.program(), .is_script = true})
          .sweep;
  // Paths start at the sweep file, which may be written elsewhere.
  const fs::path target = fs::absolute(arguments.first().value_or("."));
  const bool is_here =
      fs::weakly_canonical(fs::is_directory(target) ? target : target.parent_path()) == fs::current_path();
  const spec::Cluster& cluster = sweep.clusters[0];
  Strings words;
  for (const auto& word : arguments.program()) words.push_back(dump(Json(word)));
  if (!is_here)
    words[words.size() + 1 - cluster.workload.command.size()] = dump(Json(cluster.workload.command[1]));
  const std::string workload = fmt::format("script: [{}]{}", join(words),
                                           is_here ? "" : "\n  cwd: " + dump(Json(cluster.workload.cwd)));
  const fs::path written = write_starting_file(
      arguments, "sweep",
      fmt::format(fmt::runtime(starting_text("script")), dump(Json(sweep.name)), workload));
  fmt::print("Wrote {0}. Check it with 'trawl plan {0}'; run it with 'trawl run {0}'.\n", written.string());
  return kSuccess;
}

int run_init(const Arguments& arguments) {
  if (arguments.has("site")) {
    if (!arguments.program().empty()) throw BadInput("trawl: a site file names no program; leave out --site");
    fmt::print("Wrote {0}. Fill it in, then: trawl plan sweep.yaml --cluster {0}\n",
               write_starting_file(arguments, "site", starting_text("site")).string());
    return kSuccess;
  }
  if (arguments.is_script()) return write_sweep_of_script(arguments);
  const Strings& command = arguments.program();
  if (!command.empty()) spec::check_typed_command(command);
  const std::string kind = !command.empty() ? "own" : has_builtin_worker(arguments) ? "builtin" : "example";
  // JSON's strings are YAML's too.
  Strings words;
  std::ranges::transform(command, std::back_inserter(words),
                         [](const auto& word) { return dump(Json(word)); });
  const std::string workload =
      (command.empty() ? "" : fmt::format("name: {}\n\n", dump(Json(spec::name_of_command(command))))) +
      boost::replace_first_copy(starting_text(kind), "COMMAND", "[" + join(words) + "]");
  const fs::path sweep = write_starting_file(
      arguments, "sweep", boost::replace_first_copy(starting_text("sweep"), "WORKLOAD\n", workload));
  const fs::path example = sweep.parent_path() / kExampleProgram;
  if (kind == "example" && create_once(fs::absolute(example), spec::embedded_file("sweeps/own_program.py")))
    fmt::print("Wrote {}, a small program to measure until you name your own.\n", example.string());
  fmt::print("Wrote {0}. Check it with 'trawl plan {0}'; run it with 'trawl run {0}'.\n", sweep.string());
  return kSuccess;
}

}  // namespace

CommandSpec init_command() {
  return {"init",
          "[FILE]",
          "write a sweep file, or a site file, to start from",
          "Writes a commented sweep that runs as it is (sweep.yaml by default). It measures the program "
          "after --,\n"
          "or the job script that is named in place of FILE.\n"
          "With none, it measures the built-in worker if that is installed, and otherwise a small Python "
          "program\n"
          "that is written beside it. It never overwrites a file.",
          {{"site", nullptr, "write a site file for a cluster instead (site.yaml by default)"}},
          run_init,
          true,
          true};
}

}  // namespace trawl::cli
