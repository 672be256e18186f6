#include "orchestrator/analysis/script/advised_script.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/processes.h"
#include "common/text/placeholders.h"
#include "common/trial/command.h"
#include "orchestrator/analysis/script/advised_directives.h"
#include "orchestrator/analysis/script/exec_settings.h"
#include "orchestrator/analysis/script/new_script.h"
#include "orchestrator/analysis/script/shell_commands.h"
#include "orchestrator/analysis/script/training_line.h"
#include "orchestrator/spec/script/script_file.h"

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

// A trial's own folders mean nothing outside it, so they stay as placeholders.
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

// Those that no placeholder or variant carries. `notes` is told of those that nothing can.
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

// What the sweep fixed for all of its trials is in no script of the user's either.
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

std::string measured_text(const spec::JobScript& script, Strings& notes) {
  std::error_code unreadable;
  const bool is_unchanged =
      fs::is_regular_file(script.path, unreadable) && digest_of(read_file(script.path)) == script.digest;
  if (!script.text && !is_unchanged) {
    throw Failure(fmt::format(
        "{} has changed or gone since it was measured, and the sweep kept no copy; measure it again",
        script.path));
  }
  if (!is_unchanged)
    notes.push_back(fmt::format(
        "{} has changed or gone since it was measured. This is the version that was measured.", script.path));
  return script.text ? *script.text : spec::read_script_text(script.path);
}

}  // namespace

AdvisedScript advised_script(const spec::Sweep& sweep, const Request& request, const store::Trial& chosen) {
  const spec::Cluster* cluster = sweep.find_cluster(request.cluster);
  if (cluster == nullptr || cluster->workload.is_builtin())
    throw Failure("the sweep names no program of yours to write a job script for");
  const scheduler::Traits& traits = cluster->site.traits();
  AdvisedScript advised{.submit = {traits.script != nullptr ? traits.submit_program : "bash"}};
  const Json params = params_to_write(*cluster, chosen, request.params);
  Variant variant = filled_variant(*cluster, chosen, params);
  SettingsToApply settings = settings_to_apply(*cluster, chosen, params, advised.notes);
  for (const auto& [name, value] : request.env.items()) variant.env.emplace(name, plain_text(value));

  ScriptWithSettings script;
  if (cluster->script) {
    advised.original = measured_text(*cluster->script, advised.notes);
    settings.env = variant.env;
    script = apply_settings({*advised.original, {variant.command.begin() + 2, variant.command.end()}},
                            settings, TrainingFacts::of(chosen));
    if (traits.script != nullptr) {
      const AdvisedDirectives changed = advise_directives(*cluster, request, script.text);
      script.text = changed.text;
      std::ranges::copy(changed.options, std::back_inserter(advised.submit));
    }
    if (!variant.setup.empty() || cluster->workload.staging.is_wanted())
      advised.notes.emplace_back(
          "The trials also had the sweep's 'setup' or staged data, which you must add to the script.");
  } else {
    script = command_as_line(variant.command, settings, TrainingFacts::of(chosen));
    script.text = new_script(sweep, *cluster, request, variant, script.text);
  }
  advised.text = script.text;
  advised.arguments = script.arguments;
  std::ranges::copy(script.notes, std::back_inserter(advised.notes));
  return advised;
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
