#include "orchestrator/cli/script_output.h"

#include <fmt/format.h>

#include "common/os/output_file.h"
#include "orchestrator/analysis/script/advised_script.h"
#include "orchestrator/analysis/script/shell_commands.h"
#include "orchestrator/output/table.h"

namespace trawl::cli {
namespace {

constexpr double kDiffTimeLimit = 60;

std::string difference(const analysis::AdvisedScript& script, const std::string& before,
                       const std::string& after) {
  const TemporaryFolder folder;
  write_file(folder.path() / "before", script.original.value_or(""));
  write_file(folder.path() / "after", script.text);
  const CommandResult result = trawl::run_command(
      {.arguments = {"diff", "-a", "-U1", "--label", before, "--label", after, "before", "after"},
       .folder = folder.path()},
      kDiffTimeLimit);
  // 1 says that they differ.
  if (result.status.code > 1 || result.timed_out) throw Failure("diff: " + result.error_message());
  Strings lines = split(result.output, '\n');
  for (std::string& line : lines) line = hide_secrets(line);
  return join(lines, "\n");
}

void refuse_own_files(const spec::Sweep& sweep, const std::string& file) {
  std::vector<fs::path> own = {sweep.file};
  for (const spec::Cluster& cluster : sweep.clusters) {
    if (cluster.script) own.emplace_back(cluster.script->path);
    for (const auto& word : cluster.workload.command) own.push_back(fs::path(cluster.workload.cwd) / word);
  }
  for (const fs::path& path : own) {
    if (std::error_code absent; fs::equivalent(path, file, absent))
      throw BadInput(fmt::format(
          "trawl: {} is what the sweep measured, and was left as it is; give another name", file));
  }
}

void write_script(const analysis::AdvisedScript& script, const spec::Cluster& cluster,
                  const std::string& file) {
  // The original may be private for the sake of a secret in it.
  std::error_code absent;
  const fs::file_status original = fs::status(cluster.script ? cluster.script->path : "", absent);
  const fs::perms permissions =
      fs::exists(original) ? original.permissions() | fs::perms::owner_write : fs::perms::all;
  const bool is_new = !fs::exists(fs::symlink_status(file, absent)) &&
                      create_once(fs::absolute(file), script.text, static_cast<mode_t>(permissions));
  if (!is_new) write_output_file(file, [&](std::ostream& out) { out << script.text; });
}

ShownScript show_script(const StoredSweep& sweep, const analysis::Request& request,
                        const std::optional<std::string>& file) {
  const analysis::AdvisedScript script =
      analysis::advised_script(sweep.spec, request, sweep.trial(short_id(request.trial_id)));
  const spec::Cluster& cluster = *sweep.spec.find_cluster(request.cluster);
  ShownScript shown{.script_file = file, .script_notes = script.notes};
  const std::string name = file.value_or("faster.sh");
  if (cluster.script) shown.script_diff = difference(script, fs::proximate(cluster.script->path), name);
  Strings words = script.submit;
  words.push_back(name);
  std::ranges::copy(script.arguments, std::back_inserter(words));
  shown.script_command = analysis::shell_line(words);
  if (file) write_script(script, cluster, *file);
  return shown;
}

}  // namespace

ShownScript give_script(const StoredSweep& sweep, const analysis::Advice& advice,
                        const std::optional<std::string>& file) {
  if (file) {
    refuse_own_files(sweep.spec, *file);
    if (!advice.request)
      throw Failure("the sweep has no result to advise from yet, so no script was written");
    return show_script(sweep, *advice.request, file);
  }
  const spec::Cluster* cluster = advice.request ? sweep.spec.find_cluster(advice.request->cluster) : nullptr;
  try {
    return cluster != nullptr && cluster->script ? show_script(sweep, *advice.request, file) : ShownScript{};
  } catch (const std::runtime_error& error) {
    return {.script_notes = {fmt::format("There is no advised script: {}.", error.what())}};
  }
}

std::string describe_script(const ShownScript& script) {
  std::string text;
  if (script.script_diff) {
    text = script.script_diff->empty() ? "\nYour script needs no change.\n"
                                       : "\nChange your script like this:\n";
    for (const auto& line : split(*script.script_diff, '\n'))
      text += line.empty() ? "" : output::one_line(line) + "\n";
  }
  for (const auto& note : script.script_notes) text += fmt::format("\nNote: {}\n", output::one_line(note));
  if (!script.script_command) return text;
  return text + fmt::format("\n{} Start it with: {}\n",
                            script.script_file ? fmt::format("Wrote {}.", *script.script_file)
                                               : "'trawl advise -o faster.sh' writes it.",
                            output::one_line(*script.script_command));
}

}  // namespace trawl::cli
