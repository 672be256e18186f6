#include "orchestrator/spec/site_reader.h"

#include <fmt/format.h>

#include "common/processes.h"
#include "common/protocol.h"
#include "common/units.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/job_template.h"
#include "orchestrator/spec/settings_reader.h"
#include "orchestrator/spec/this_machine.h"

namespace trawl::spec {
namespace {

constexpr int kLongestExtendsChain = 8;
constexpr int kDefaultCpus = 4;

fs::path user_sites_folder() {
  const fs::path home = environment_variable("HOME").value_or("/");
  return fs::path(environment_variable("XDG_CONFIG_HOME").value_or(home / ".config")) / "trawl" / "sites";
}

fs::path locate_site_file(const Node& reference) {
  const std::string& name = reference.text();
  if (fs::is_regular_file(reference.path())) return fs::proximate(reference.path());
  if (contains(name, "/") || name.ends_with(".yaml") || name.ends_with(".yml")) {
    reference.fail(fmt::format("there is no site file {}", reference.path().string()));
  }
  const fs::path folder = user_sites_folder();
  if (fs::path file = folder / (name + ".yaml"); fs::is_regular_file(file)) return file;
  Strings known = {kLocalScheduler};
  for (std::error_code none; const auto& file : fs::directory_iterator(folder, none))
    known.push_back(file.path().stem());
  reference.fail(fmt::format(
      "unknown cluster '{}'; {}. This version ships no site profiles: write one with 'trawl init --site' "
      "and give its path, or keep it as {}",
      name, suggest(name, known), (folder / (name + ".yaml")).string()));
}

Node load_site_document(const Node& reference, int depth) {
  if (depth > kLongestExtendsChain) reference.fail("these site files extend each other in a circle");
  if (reference.text() == kLocalScheduler)
    return parse_document("{name: local, scheduler: local}", {"the local site"});
  const fs::path file = locate_site_file(reference);
  Node document = load_document(file);
  if (!document.is_map()) document.fail("a site file is a mapping, with 'scheduler' at the least");
  if (const Node* parent = document.find("extends")) {
    Node base = load_site_document(*parent, depth + 1);
    document.erase("extends");
    base.overlay(document);
    return base;
  }
  if (Node& name = document.entry(scalar_node("name", document.origin)); name.is_null())
    name = scalar_node(file.stem(), document.origin);
  return document;
}

const std::string& one_line(const Node& node) {
  if (node.text().find_first_of("\r\n") != std::string::npos)
    node.fail("this goes into a scheduler directive, which cannot hold a line break");
  return node.scalar;
}

GpuType read_gpu_type(const Node& key, const Node& node, Problems& problems) {
  GpuType type{.name = lower_case(key.name()), .gres = key.scalar};
  if (is_one_of(type.name, Strings{protocol::kNoGpu, kAllGpus, kRecommendedGpus})) {
    key.fail(
        fmt::format("'{}' has a meaning of its own in a sweep; give the GPU type another name", type.name));
  }
  if (node.is_null()) return type;
  Fields fields(node, "a GPU type", problems);
  fields.read("gres", [&](const Node& value) { type.gres = value.text().empty() ? "" : value.name(); });
  fields.read("constraint", [&](const Node& value) { type.constraint = one_line(value); });
  fields.read("partition", [&](const Node& value) { type.partition = one_line(value); });
  fields.read("device", [&](const Node& value) { type.device = value.text(); });
  fields.read("memory", [&](const Node& value) { type.memory = value.bytes(); });
  fields.finish();
  return type;
}

std::string read_template(const Node& node) {
  if (!fs::is_regular_file(node.path()))
    node.fail(fmt::format("there is no template {}", node.path().string()));
  std::string text = read_file(node.path());
  // Schedulers refuse a script with Windows line ends.
  std::erase(text, '\r');
  check_job_template(text, fs::proximate(node.path()));
  return text;
}

void apply_scheduler_defaults(Site& site) {
  site.job_template = embedded_file(fmt::format("templates/{}.sh.mustache", site.scheduler));
  if (site.is_local()) {
    site.settings = {{kCpus, allowed_cpus().size()}};
    site.poll_interval = 1;
    site.settle_time = 0;
    site.host = host_name();
    return;
  }
  site.settings = {{kCpus, kDefaultCpus}, {kTime, kHour}};
  // It chooses the cluster, so a sweep that is resumed from another shell needs the same.
  if (const auto configuration = environment_variable("SLURM_CONF"))
    site.scheduler_env["SLURM_CONF"] = *configuration;
}

}  // namespace

Site read_site(const Node& reference, Problems& problems) {
  const Node document = load_site_document(reference, 0);
  Site site;
  Fields fields(document, "a site", problems);
  fields.read("extends", [](const Node&) {});
  fields.require("name", [&](const Node& value) { site.name = value.name(); });
  fields.require("scheduler", [&](const Node& value) {
    if (value.text() == "pbs") value.fail(not_available("'scheduler: pbs'"));
    site.scheduler = value.choice("scheduler", {kLocalScheduler, kSlurmScheduler});
  });
  apply_scheduler_defaults(site);
  fields.refuse("ssh", "clusters behind SSH");
  fields.read("account", [&](const Node& value) { site.account = one_line(value); });
  fields.read("partition", [&](const Node& value) { site.partition = one_line(value); });
  fields.read("qos", [&](const Node& value) { site.qos = one_line(value); });
  fields.read("directives", [&](const Node& list) {
    for (const Node& value : list.list()) site.directives.push_back(one_line(value));
  });
  fields.read("setup", [&](const Node& value) { site.setup = value.texts(); });
  fields.read("gpus", [&](const Node& map) {
    read_entries(map, problems, [&](const Node& key, const Node& value) {
      site.gpus.push_back(read_gpu_type(key, value, problems));
    });
  });
  fields.read("resources", [&](const Node& map) {
    const SettingsReader settings(problems, false);
    Layer layer;
    settings.read_resources(map, layer);
    settings.refuse_axes(layer, "a site");
    site.settings.update(layer.fixed);
  });
  fields.read("template", [&](const Node& value) { site.job_template = read_template(value); });
  fields.read("scheduler_env", [&](const Node& map) {
    read_entries(map, problems,
                 [&](const Node& key, const Node& value) { site.scheduler_env[key.name()] = value.text(); });
  });
  fields.read("poll_interval",
              [&](const Node& value) { site.poll_interval = std::max(1.0, value.seconds()); });
  fields.read("settle_time", [&](const Node& value) { site.settle_time = value.seconds(); });
  fields.finish();
  if (site.is_local() && document.find("gpus") == nullptr) site.gpus = detect_gpus();
  return site;
}

Node default_site(const Origin& sweep) {
  if (const auto scheduler = answering_scheduler()) {
    throw BadInput(sweep.locate(fmt::format(
        "the sweep names no cluster, and {} answers on this machine, which may be a login node. Write a site "
        "file with "
        "'trawl init --site' and pass it with --cluster, or pass --cluster local to run right here",
        *scheduler)));
  }
  return scalar_node(kLocalScheduler, sweep);
}

}  // namespace trawl::spec
