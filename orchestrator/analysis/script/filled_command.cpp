#include "orchestrator/analysis/script/filled_command.h"

#include <fmt/format.h>

#include "common/os/processes.h"
#include "common/text/placeholders.h"
#include "orchestrator/analysis/script/exec_settings.h"
#include "orchestrator/analysis/script/shell_commands.h"

namespace trawl::analysis {
namespace {

// By its bare name only where the job's PATH will lead to this very program.
std::string trawl_in_jobs(const spec::Site& site) {
  const auto found = find_program("trawl");
  std::error_code unreadable;
  const bool is_on_path = found && fs::equivalent(*found, this_program(), unreadable);
  if (site.is_remote() || (is_on_path && !site.traits().starts_login_shell)) return "trawl";
  return is_on_path ? *found : this_program();
}

}  // namespace

Variant filled_variant(const spec::Cluster& cluster, const store::Trial& chosen, const Json& params) {
  Variant variant = variant_for(cluster.workload.command, cluster.workload.launch, chosen);
  Json values = placeholder_values(chosen, chosen.mode);
  values.update(chosen.params_as_run());
  if (params.is_object()) values.update(params);
  for (const auto& name :
       placeholders_in(join(variant.command, "\n") + join(as_variables(variant.env), "\n")))
    values.emplace(name, "{{" + name + "}}");
  variant.command = fill_command(variant.command, values);
  for (auto& [name, value] : variant.env) value = fill_placeholders(value, values);
  return variant;
}

SettingsToApply settings_to_apply(const spec::Cluster& cluster, const store::Trial& chosen,
                                  const Json& params, Strings& notes) {
  const spec::Workload& workload = cluster.workload;
  const Variant variant = variant_for(workload.command, workload.launch, chosen);
  Strings carried = placeholders_in(join(variant.command, "\n") + join(as_variables(variant.env), "\n"));
  for (const Variant& one : workload.launch.variants) carried.push_back(one.parameter);
  carried.insert(carried.end(), {kLauncher, kGlobalBatchSize, kStorage});
  SettingsToApply settings{.trawl = trawl_in_jobs(cluster.site)};
  for (const auto& [name, value] : params.items()) {
    if (is_one_of(name, carried)) continue;
    if (is_exec_setting(name) && ProgramFacts::in(chosen.provenance).is_measured_by_reporter()) {
      settings.params[name] = value;
    } else {
      notes.push_back(
          fmt::format("The script cannot pass on {}={}; set it in your program.", name, plain_text(value)));
    }
  }
  return settings;
}

Json params_to_write(const spec::Cluster& cluster, const store::Trial& chosen, const Json& changed) {
  const Strings unreceived = ProgramFacts::in(chosen.provenance).unreceived;
  Json params = Json::object();
  for (const auto& [name, value] : chosen.params.items()) {
    if (cluster.settings.value(name, Json()) == value && !is_one_of(name, unreceived)) params[name] = value;
  }
  if (changed.is_object()) params.update(changed);
  if (params.contains(kBatchSize) && changed.contains(kBatchSize)) params.erase(kBatchScale);
  return params;
}

ScriptWithSettings command_as_line(const Strings& command, const SettingsToApply& settings,
                                   TrainingFacts facts) {
  facts.training_line = 1;
  return apply_settings({shell_line(command) + "\n"}, settings, facts);
}

Strings command_with_settings(const spec::Cluster& cluster, const store::Trial& chosen, const Json& params) {
  const Json all = params_to_write(cluster, chosen, params);
  Strings command = filled_variant(cluster, chosen, all).command, notes;
  if (command.empty() || cluster.script) return command;
  SettingsToApply settings = settings_to_apply(cluster, chosen, all, notes);
  settings.with_comment = false;
  const auto commands = shell_commands(command_as_line(command, settings, TrainingFacts::of(chosen)).text);
  command.clear();
  for (const ShellWord& word : commands.at(0).words) command.push_back(word.text);
  return command;
}

}  // namespace trawl::analysis
