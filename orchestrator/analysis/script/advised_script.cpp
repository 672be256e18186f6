#include "orchestrator/analysis/script/advised_script.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/trial/command.h"
#include "orchestrator/analysis/script/advised_directives.h"
#include "orchestrator/analysis/script/filled_command.h"
#include "orchestrator/analysis/script/new_script.h"
#include "orchestrator/analysis/script/shell_commands.h"
#include "orchestrator/analysis/script/training_line.h"
#include "orchestrator/spec/script/script_file.h"

namespace trawl::analysis {
namespace {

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

}  // namespace trawl::analysis
