#include "orchestrator/spec/sweep/launch_reader.h"

#include <fmt/format.h>
#include <sched.h>

#include <boost/program_options/parsers.hpp>
#include <cmath>

#include "common/text/placeholders.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/spec/sweep/command_checks.h"
#include "orchestrator/spec/values/settings_reader.h"

namespace trawl::spec {
namespace {

void read_setup_script(Mapping& fields, std::string& script) {
  fields.read("setup", [&](const Node& value) {
    if (!value.texts().empty()) script = checked_lines(value.texts());
  });
}

Variant read_variant(const Node& parameter, const Node& value, const Node& node, bool builtin,
                     Diagnostics& diagnostics) {
  Variant variant{parameter.text(), plain_text(value.value())};
  if (node.is_null()) return variant;
  Mapping fields(node, "a variant", diagnostics);
  fields.read("command", [&](const Node& command) {
    if (builtin) command.fail("this is for a workload with a 'command'");
    variant.command = read_command(command);
  });
  read_setup_script(fields, variant.setup);
  fields.read(kLauncher,
              [&](const Node& name) { variant.launcher = name.choice("launcher", launcher::kAll); });
  fields.read("env", [&](const Node& map) {
    read_entries(map, diagnostics, [&](const Node& name, const Node& text) {
      SettingsReader(diagnostics, builtin).setting_name(scalar_node(kEnvPrefix + name.text(), name.origin));
      variant.env[name.scalar] = text.text();
    });
  });
  fields.finish();
  return variant;
}

Strings split_command(const Node& node) {
  if (node.text().find_first_of("|&;<>$`*\\") != std::string::npos) {
    node.fail("a command is not run by a shell; give it as a list of arguments, or as [bash, -c, '...']");
  }
  Json unspaced = Json::object();
  for (const auto& name : placeholders_in(node.scalar)) unspaced[name] = "{{" + name + "}}";
  return boost::program_options::split_unix(fill_placeholders(node.scalar, unspaced), " \t\n");
}

}  // namespace

Strings read_command(const Node& node) {
  Strings command = node.is_list() ? node.texts() : split_command(node);
  if (command.empty() || command[0].empty())
    node.fail("the command is empty; write it like [python, train.py]");
  refuse_other_runs(command, node.origin);
  return command;
}

void read_launcher(Mapping& fields, std::string& launcher, LauncherOptions& options,
                   Diagnostics& diagnostics) {
  fields.read(kLauncher, [&](const Node& value) {
    if (value.is_list())
      value.fail("'launcher' takes one value here; to try several, put it under a stage's 'sweep'");
    launcher = value.choice("launcher", launcher::kAll);
  });
  fields.read("launcher_options", [&](const Node& map) {
    if (!map.is_map()) map.fail("options are listed by launcher, as in {srun: [--mpi=pmix]}");
    read_entries(map, diagnostics, [&](const Node& key, const Node& list) {
      options[key.choice("launcher", {launcher::kSrun, launcher::kMpiexec, launcher::kTorchrun})] =
          list.texts();
    });
  });
}

void read_launch_rules(Mapping& fields, Workload& workload, Diagnostics& diagnostics) {
  LaunchRules& rules = workload.launch;
  read_launcher(fields, rules.launcher, rules.options, diagnostics);
  read_setup_script(fields, rules.setup);
  fields.read("variants", [&](const Node& map) {
    read_entries(map, diagnostics, [&](const Node& parameter, const Node& values) {
      if (!is_parameter_name(parameter.text()) || !is_parameter(parameter.scalar) || !values.is_map())
        parameter.fail(
            "variants go by a parameter and then by its value, as in {framework: {ddp: {launcher: srun}}}");
      read_entries(values, diagnostics, [&](const Node& value, const Node& node) {
        rules.variants.push_back(read_variant(parameter, value, node, workload.is_builtin(), diagnostics));
      });
    });
  });
}

std::vector<int> read_cpu_list(const Node& node) {
  std::vector<int> cpus;
  for (const auto& range : split(join(node.texts(), ","), ',')) {
    const Strings ends = split(range, '-');
    const double first = to_number(trim(ends.front())).value_or(-1),
                 last = to_number(trim(ends.back())).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= CPU_SETSIZE || first != std::floor(first) ||
        last != std::floor(last))
      node.fail(fmt::format("'{}' is not a range of CPUs; write them like \"0-7,32-39\"", range));
    for (auto cpu = static_cast<int>(first); cpu <= static_cast<int>(last); ++cpu) {
      if (!is_one_of(cpu, cpus)) cpus.push_back(cpu);
    }
  }
  return cpus;
}

}  // namespace trawl::spec
