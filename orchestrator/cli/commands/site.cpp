#include <fmt/format.h>

#include "common/error.h"
#include "common/os/processes.h"
#include "orchestrator/cli/command.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/output/table.h"
#include "orchestrator/remote/remote_call.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/site/site_files.h"
#include "orchestrator/spec/site/site_reader.h"

namespace trawl::cli {
namespace {

void list_sites(bool as_json) {
  Json sites = Json::array();
  output::Table table({"site", "scheduler", "gpus"});
  for (const auto& name : spec::known_site_names()) {
    spec::Diagnostics diagnostics;
    const spec::Site site = spec::read_site(spec::scalar_node(name, {name, fs::current_path()}), diagnostics);
    diagnostics.throw_errors();
    sites.push_back({{"name", name}, {"scheduler", site.scheduler}, {"gpus", site.gpu_names()}});
    table.add({name, site.scheduler, join(site.gpu_names())});
  }
  print_result(as_json, sites, [&](const Json&) { return table.render(); });
}

std::string discovered_site_file(const Arguments& arguments) {
  const auto host = arguments.value("ssh");
  const scheduler::Traits* here = host ? nullptr : &scheduler::scheduler_here();
  std::string name = fs::path(arguments.value("output").value_or("")).stem();
  if (name.empty() || name == "site")
    name = host ? split(split(*host, '@').back(), '.')[0] : scheduler::name_of_this_cluster(*here);
  std::string text = fmt::format(
      "# Written by 'trawl site discover'. Check it with 'trawl doctor --cluster FILE'.\nname: {}\n",
      dump(Json(name)));
  if (!host) return text + here->describe_site();
  const spec::Site site{.name = name, .ssh = *host, .ssh_options = arguments.all("ssh-option")};
  text += fmt::format("ssh: {}\n", dump(Json(site.ssh)));
  if (!site.ssh_options.empty()) text += fmt::format("ssh_options: {}\n", dump(Json(site.ssh_options)));
  return text + remote::remote_call({site}, "discover", {});
}

int run_site(const Arguments& arguments) {
  if (arguments.first() == "list") {
    list_sites(arguments.has("json"));
    return kSuccess;
  }
  const std::string text = discovered_site_file(arguments);
  const auto file = arguments.value("output");
  if (file && !create_once(fs::absolute(*file), text))
    throw BadInput(fmt::format("trawl: {} exists already, and was left as it is", *file));
  fmt::print("{}", file
                       ? fmt::format("Wrote {0}. Add your account, then: trawl doctor --cluster {0}\n", *file)
                       : text);
  return kSuccess;
}

}  // namespace

CommandSpec site_command() {
  return {"site",
          "discover|list",
          "write a site file for this cluster, or list the known sites",
          "'discover' asks the scheduler for the GPU types and partitions, and prints a site file. With no\n"
          "scheduler it describes the machine itself. 'list' shows your own sites and the shipped profiles.",
          {{"output,o", "FILE", "write it there; an existing file is never overwritten"},
           {"ssh", "HOST", "describe that host of your SSH configuration instead"},
           {"ssh-option", "WORD", "an argument for ssh (repeatable)"},
           kJsonOption},
          run_site};
}

}  // namespace trawl::cli
