#include "orchestrator/spec/sweep/workload_reader.h"

#include <fmt/format.h>

#include "common/builtin/data.h"
#include "common/os/paths.h"
#include "common/text/placeholders.h"
#include "common/text/units.h"
#include "orchestrator/spec/script/script_file.h"
#include "orchestrator/spec/sweep/builtin.h"
#include "orchestrator/spec/sweep/launch_reader.h"
#include "orchestrator/spec/sweep/own_program.h"

namespace trawl::spec {
namespace {

const std::string kStagedData = "{{data_dir}}";
const std::string kDatasetPrefix = "datasets.";
// Unpacking ImageNet takes about a quarter of an hour.
constexpr double kDefaultStageTime = 20 * kMinute;

// A path whose variable is not set here may be meant for another machine.
std::string path_or_absence(const Node& node, std::vector<Absence>& absences) {
  const TypedPath typed(node.text());
  if (typed.variable.empty() || environment_variable(typed.variable)) return node.path();
  absences.push_back(
      {node.origin, fmt::format("the path starts with ${0}, but {0} is not set", typed.variable)});
  return node.scalar;
}

enum class Place { kFolder, kFile, kFolderOrArchive, kFolderOrFile };
const std::map<Place, const char*> kPlaceNames = {{Place::kFolder, "folder"},
                                                  {Place::kFile, "file"},
                                                  {Place::kFolderOrArchive, "folder or archive"},
                                                  {Place::kFolderOrFile, "folder or file"}};
const std::map<builtin::PathKind, Place> kDatasetPlaces = {
    {builtin::PathKind::kFolder, Place::kFolder},
    {builtin::PathKind::kFile, Place::kFile},
    {builtin::PathKind::kFileOrFolder, Place::kFolderOrFile}};

bool is_there(const fs::path& path, Place kind) {
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable)) return kind != Place::kFile;
  return fs::is_regular_file(path, unreadable) &&
         (kind == Place::kFolderOrArchive ? is_archive(path) : kind != Place::kFolder);
}

// Nothing for a kind that has no path, or is unknown.
std::optional<Place> place_of_dataset(const std::string& kind) {
  const builtin::DataKind* known = builtin::find_data_kind(kind);
  if (known == nullptr || known->path == builtin::PathKind::kNone) return std::nullopt;
  return kDatasetPlaces.at(known->path);
}

// Of several places, the first that exists.
std::string first_present(const Node& node, Place kind, std::vector<Absence>& absences) {
  Strings tried;
  std::vector<Absence> unset;
  for (const Node& place : node.list()) {
    const std::string& path = tried.emplace_back(path_or_absence(place, unset));
    if (is_there(path, kind)) return path;
  }
  if (tried.empty()) node.fail("the list of paths is empty");
  const std::string message =
      fmt::format("there is no {} {}; correct the path", kPlaceNames.at(kind), join(tried, " or "));
  absences.push_back(unset.empty() ? Absence{node.origin, message} : unset[0]);
  return tried[0];
}

Json read_dataset(const Node& node, bool is_staged, Diagnostics& diagnostics,
                  std::vector<Absence>& absences) {
  if (!node.is_map() && builtin::find_data_kind(node.scalar) != nullptr && !place_of_dataset(node.scalar))
    return {{"kind", node.scalar}};
  Json dataset = Json::object();
  Mapping fields(node, "the data set", diagnostics);
  fields.require("kind", [&](const Node& value) { dataset["kind"] = read_dataset_kind(value); });
  const auto place = place_of_dataset(dataset.value("kind", ""));
  if (!place) {
    fields.read("path", [](const Node&) {});
  } else if (is_staged) {
    dataset["path"] = kStagedData;
    fields.read("path", [&](const Node& value) {
      if (!value.text().starts_with(kStagedData))
        value.fail("with 'stage_in' or 'prepare', leave the path out or start it with {{data_dir}}");
      dataset["path"] = value.scalar;
    });
  } else {
    fields.require("path",
                   [&](const Node& value) { dataset["path"] = first_present(value, *place, absences); });
  }
  fields.finish();
  return dataset;
}

void read_staging(Mapping& fields, Workload& workload, std::vector<Absence>& absences) {
  fields.read("stage_in", [&](const Node& list) {
    for (const Node& source : list.list())
      workload.staging.sources.push_back(first_present(source, Place::kFolderOrArchive, absences));
  });
  fields.read("prepare", [&](const Node& value) {
    workload.staging.prepare = read_command(value);
    for (const auto& name : placeholders_in(join(workload.staging.prepare))) {
      if (name != kDataPlaceholder)
        value.fail("'prepare' runs once for many trials, so its only placeholder is {{data_dir}}");
    }
  });
  if (workload.staging.is_wanted()) workload.stage_time = kDefaultStageTime;
  fields.read("stage_time", [&](const Node& value) { workload.stage_time = value.seconds(); });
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
  if (std::error_code unreadable; const auto script = python_script(workload)) {
    if (fs::exists(*script, unreadable)) return;
    absences.push_back(
        {origin, fmt::format("there is no script {}; paths start at the sweep file, or at workload.cwd",
                             script->string())});
  }
}

}  // namespace

std::optional<fs::path> python_script(const Workload& workload) {
  const Strings& command = workload.command;
  if (command.empty() || !fs::path(command[0]).filename().string().starts_with("python")) return std::nullopt;
  const auto operand = std::find_if(command.begin() + 1, command.end(),
                                    [](const std::string& word) { return !word.starts_with('-'); });
  if (operand == command.end() || is_one_of(*(operand - 1), Strings{"-c", "-m"}) ||
      !operand->ends_with(".py") || !placeholders_in(*operand).empty())
    return std::nullopt;
  return fs::path(workload.cwd) / *operand;
}

void fill_in_datasets(Node& workload, const Site& site, Diagnostics& diagnostics) {
  for (Node& item : workload.items) fill_in_datasets(item, site, diagnostics);
  Json values = Json::object();
  for (const auto& name : placeholders_in(workload.scalar)) {
    values[name] = "{{" + name + "}}";
    if (!name.starts_with(kDatasetPrefix)) continue;
    const auto path = site.datasets.find(name.substr(kDatasetPrefix.size()));
    if (path != site.datasets.end()) {
      values[name] = path->second;
    } else {
      diagnostics.error(workload.origin,
                        fmt::format("{} has no {}; add it under 'datasets' in a site file that extends it",
                                    site.name, name));
    }
  }
  workload.scalar = fill_placeholders(workload.scalar, values);
}

void report_absences(const Cluster& cluster, const std::vector<Absence>& absences, bool on_its_machine,
                     Diagnostics& diagnostics) {
  // Set-up lines can load modules and unpack data.
  const LaunchRules& launch = cluster.workload.launch;
  const bool certain = on_its_machine && cluster.site.setup.empty() && launch.setup.empty() &&
                       launch.variants.empty() && !cluster.settings.contains(kEnvPrefix + "PATH");
  for (const auto& [origin, message] : absences)
    (diagnostics.*(certain ? &Diagnostics::error : &Diagnostics::warn))(origin, message);
}

Strings resolve_remote_workload(Cluster& cluster, const fs::path& folder) {
  Diagnostics diagnostics;
  std::vector<Absence> absences;
  const Node typed =
      parse_document(cluster.remote_workload, {"the workload on " + cluster.site.name, folder});
  cluster.workload = read_workload(typed, folder, diagnostics, absences);
  report_absences(cluster, absences, true, diagnostics);
  diagnostics.throw_errors();
  return diagnostics.warnings();
}

Workload read_workload(const Node& node, const fs::path& folder, Diagnostics& diagnostics,
                       std::vector<Absence>& absences) {
  Workload workload{.cwd = folder};
  Mapping fields(node, "the workload", diagnostics);
  fields.read("cwd",
              [&](const Node& value) { workload.cwd = first_present(value, Place::kFolder, absences); });
  read_staging(fields, workload, absences);
  fields.read("command", [&](const Node& value) {
    workload.command = read_command(value);
    look_for_program(workload, value.origin, absences);
  });
  fields.read("script", [&](const Node& value) {
    const ScriptCall call = read_script_call(value);
    workload.command = {"bash", first_present(call.file, Place::kFile, absences)};
    std::ranges::copy(call.arguments, std::back_inserter(workload.command));
    workload.is_script = true;
    workload.launch.launcher = launcher::kNone;
  });
  fields.read("model", [&](const Node& value) {
    workload.builtin["model"] =
        names_model_file(value) ? first_present(value, Place::kFile, absences) : read_builtin_model(value);
  });
  fields.read("dataset", [&](const Node& value) {
    workload.builtin["dataset"] = read_dataset(value, workload.staging.is_wanted(), diagnostics, absences);
  });
  read_launch_rules(fields, workload, diagnostics);
  fields.read("mpitrace", [&](const Node& value) {
    workload.launch.mpitrace = first_present(value, Place::kFile, absences);
  });
  read_reporting(fields, workload, diagnostics);
  if (workload.builtin.contains("/dataset/path"_json_pointer))
    workload.data = {workload.builtin["dataset"]["path"]};
  fields.read("data", [&](const Node& list) {
    workload.data.clear();
    for (const Node& item : list.list()) {
      const bool is_staged = workload.staging.is_wanted() && item.text().starts_with(kStagedData);
      workload.data.push_back(is_staged ? item.scalar : first_present(item, Place::kFolderOrFile, absences));
    }
  });
  fields.finish();

  const auto has = [&](const char* key) { return node.find(key) != nullptr && !node.find(key)->is_null(); };
  if (has("script")) {
    if (has("command") || has("model") || has("dataset") || workload.launch.launcher != launcher::kNone) {
      diagnostics.error(
          node.origin,
          "a 'script' starts its own program; leave out 'command', 'model', 'dataset' and 'launcher'");
    }
  } else if (has("command") ? has("model") || has("dataset") : !has("model") || !has("dataset")) {
    diagnostics.error(
        node.origin,
        "a workload is either a 'script', a 'command', or a 'model' and a 'dataset' for the built-in worker");
  }
  return workload;
}

}  // namespace trawl::spec
