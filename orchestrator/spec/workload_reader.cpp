#include "orchestrator/spec/workload_reader.h"

#include <fmt/format.h>

#include <boost/program_options/parsers.hpp>
#include <fstream>

#include "common/placeholders.h"
#include "common/protocol.h"
#include "common/units.h"
#include "orchestrator/spec/builtin.h"

namespace trawl::spec {
namespace {

Strings split_command(const Node& node) {
  if (node.text().find_first_of("|&;<>$`*\\") != std::string::npos) {
    node.fail("a command is not run by a shell; give it as a list of arguments, or as [bash, -c, '...']");
  }
  Json unspaced = Json::object();
  for (const auto& name : placeholders_in(node.scalar)) unspaced[name] = "{{" + name + "}}";
  return boost::program_options::split_unix(fill_placeholders(node.scalar, unspaced), " \t\n");
}

Strings read_command(const Node& node) {
  Strings command = node.is_list() ? node.texts() : split_command(node);
  if (command.empty() || command[0].empty())
    node.fail("the command is empty; write it like [python, train.py]");
  return command;
}

// Of several places, the first that exists.
std::string read_dataset_path(const Node& node, std::vector<Absence>& absences) {
  Strings tried;
  for (const Node& place : node.list()) {
    tried.push_back(place.path());
    if (std::error_code unreadable; fs::is_directory(tried.back(), unreadable)) return tried.back();
  }
  if (tried.empty()) node.fail("the list of paths is empty");
  absences.push_back(
      {node.origin, fmt::format("there is no data set folder {}; correct the path", join(tried, " or "))});
  return tried[0];
}

Json read_dataset(const Node& node, Problems& problems, std::vector<Absence>& absences) {
  if (node.scalar == "synthetic") return {{"kind", "synthetic"}};
  Json dataset = Json::object();
  Fields fields(node, "the data set", problems);
  fields.require("kind", [&](const Node& value) { dataset["kind"] = read_dataset_kind(value); });
  if (dataset.value("kind", "synthetic") == "synthetic") {
    fields.read("path", [](const Node&) {});
  } else {
    fields.require("path", [&](const Node& value) { dataset["path"] = read_dataset_path(value, absences); });
  }
  fields.refuse("stage_in", "copying data to the node");
  fields.finish();
  return dataset;
}

void look_for_program(const Workload& workload, const Origin& origin, std::vector<Absence>& absences) {
  const std::string& program = workload.command[0];
  if (placeholders_in(program).empty() &&
      !find_program(program, environment_variable("PATH").value_or(""), workload.cwd)) {
    absences.push_back(
        {origin,
         contains(program, "/")
             ? fmt::format("{} is missing or not executable",
                           (fs::path(workload.cwd) / program).lexically_normal().string())
             : fmt::format("'{}' is not on the PATH; activate its environment, or give its path", program)});
  }
  if (workload.command.size() < 2 || !fs::path(program).filename().string().starts_with("python")) return;
  const std::string& script = workload.command[1];
  const fs::path path = fs::path(workload.cwd) / script;
  if (std::error_code unreadable;
      script.ends_with(".py") && placeholders_in(script).empty() && !fs::exists(path, unreadable)) {
    absences.push_back(
        {origin, fmt::format("there is no script {}; paths start at the sweep file, or at workload.cwd",
                             path.string())});
  }
}

// The command itself, and the start of each file that it names.
std::string program_text(const Workload& workload) {
  std::string text = join(workload.command, " ");
  for (const auto& argument : workload.command) {
    const fs::path path = fs::path(workload.cwd) / argument;
    if (std::error_code not_a_path; !fs::is_regular_file(path, not_a_path)) continue;
    std::string start(kMebibyte, '\0');
    start.resize(std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
    text += start;
  }
  return text;
}

}  // namespace

Workload read_workload(const Node& node, const fs::path& folder, Problems& problems,
                       std::vector<Absence>& absences) {
  Workload workload{.cwd = folder};
  Fields fields(node, "the workload", problems);
  fields.read("cwd", [&](const Node& value) {
    workload.cwd = value.path();
    if (std::error_code unreadable; !fs::is_directory(workload.cwd, unreadable)) {
      absences.push_back({value.origin, fmt::format("there is no folder {}", workload.cwd)});
    }
  });
  fields.read("command", [&](const Node& value) {
    workload.command = read_command(value);
    look_for_program(workload, value.origin, absences);
  });
  fields.read("model", [&](const Node& value) { workload.builtin["model"] = read_builtin_model(value); });
  fields.read("dataset", [&](const Node& value) {
    workload.builtin["dataset"] = read_dataset(value, problems, absences);
  });
  fields.refuse("metrics", "figures from output lines");
  fields.finish();

  const auto has = [&](const char* key) { return node.find(key) != nullptr && !node.find(key)->is_null(); };
  if (has("command") ? has("model") || has("dataset") : !has("model") || !has("dataset")) {
    problems.error(node.origin,
                   "a workload is either a 'command', or a 'model' and a 'dataset' for the built-in worker");
  }
  return workload;
}

Strings placeholders_of(const Cluster& cluster, const Stage& stage) {
  Strings texts = cluster.workload.command;
  for (const Settings* settings : {&cluster.settings, &stage.fixed}) {
    for (const Json& value : section(*settings, kEnvPrefix)) texts.push_back(value);
  }
  return placeholders_in(join(texts, "\n"));
}

bool receives_parameter(const Cluster& cluster, const Stage& stage, const std::string& name) {
  if (cluster.workload.is_builtin() || is_one_of(name, placeholders_of(cluster, stage))) return true;
  const std::string text = program_text(cluster.workload);
  return contains(text, protocol::kParamsVariable) && contains(text, name);
}

}  // namespace trawl::spec
