#include "orchestrator/spec/sweep/cluster_reader.h"

#include <fmt/format.h>

#include "orchestrator/spec/script/script_cluster.h"
#include "orchestrator/spec/site/site_reader.h"
#include "orchestrator/spec/sweep/builtin.h"
#include "orchestrator/spec/sweep/workload_reader.h"

namespace trawl::spec {
namespace {

Strings read_copied_paths(const Node& node, const fs::path& folder) {
  if (node.value().is_boolean()) return node.boolean() ? Strings{"."} : Strings{};
  Strings paths;
  for (const Node& item : node.list()) {
    const fs::path relative = item.path().lexically_relative(folder);
    if (std::error_code unreadable; !fs::exists(item.path(), unreadable) || *relative.begin() == "..")
      item.fail("'copy' takes files and folders that lie in the sweep file's folder");
    paths.push_back(relative);
  }
  return paths;
}

Settings own_settings(const Node& workload, const Layer& sweep, const Layer& own) {
  Settings settings = is_builtin(workload) ? builtin_defaults() : Settings::object();
  settings.update(sweep.fixed);
  // A baseline that runs before the list is swept takes its first value.
  for (const Axis& axis : sweep.axes) {
    if (!axis.rows.empty()) settings[axis.names[0]] = axis.rows[0][0];
  }
  settings.update(own.fixed);
  return settings;
}

void check_account(const Site& site, const Node& entry, bool submitting, Diagnostics& diagnostics) {
  if (site.needs_account.empty() || !site.account.empty()) return;
  const std::string message =
      fmt::format("{0} needs an account; write a site file with the lines 'extends: {0}' and 'account: {1}'",
                  site.name, site.needs_account);
  (diagnostics.*(submitting ? &Diagnostics::error : &Diagnostics::warn))(entry.origin, message);
}

}  // namespace

bool is_builtin(const Node& workload) {
  return workload.find("model") != nullptr &&
         (workload.find("command") == nullptr || workload.find("command")->is_null());
}

Cluster read_cluster(const Node& entry, const SweepDefaults& defaults, Diagnostics& diagnostics) {
  Cluster cluster;
  Site& site = cluster.site;
  Node workload = defaults.workload;
  fs::path folder = defaults.folder;
  Layer own;
  if (entry.is_map()) {
    Mapping fields(entry, "a cluster", diagnostics);
    fields.require("site", [&](const Node& value) { site = read_site(value, diagnostics); });
    fields.read("workload", [&](const Node& value) { workload.overlay(value); });
    const SettingsReader settings(diagnostics, is_builtin(workload));
    settings.read_fixed(fields, own);
    settings.refuse_axes(own, "a cluster");
    fields.read("workdir", [&](const Node& value) {
      site.workdir = value.text();
      if (!site.is_remote()) folder = value.path();
    });
    fields.read("copy", [&](const Node& value) { cluster.copy = read_copied_paths(value, defaults.folder); });
    fields.finish();
  } else {
    diagnostics.attempt([&] { site = read_site(entry, diagnostics); });
  }
  cluster.settings = own_settings(workload, defaults.layer, own);
  if (const Node* script = workload.find("script");
      script != nullptr && !script->is_null() && !site.name.empty())
    take_job_script(workload, folder, cluster, diagnostics);
  check_account(site, entry, defaults.submitting, diagnostics);
  if (workload.is_null()) return cluster;

  if (!site.name.empty()) fill_in_datasets(workload, site, diagnostics);
  std::vector<Absence> absences;
  cluster.workload = read_workload(workload, folder, diagnostics, absences);
  if (cluster.workload.staging.is_wanted()) cluster.settings.emplace(kStorage, kLocalStorage);
  if (site.is_remote()) {
    cluster.remote_workload = workload.as_typed();
  } else {
    report_absences(cluster, absences, !site.name.empty() && (defaults.submitting || site.is_local()),
                    diagnostics);
  }
  return cluster;
}

}  // namespace trawl::spec
