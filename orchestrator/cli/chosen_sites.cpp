#include "orchestrator/cli/chosen_sites.h"

#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/spec/site/site_files.h"
#include "orchestrator/spec/site/site_reader.h"

namespace trawl::cli {

Strings cluster_names(const Arguments& arguments) {
  Strings names;
  for (const auto& list : arguments.all("cluster"))
    std::ranges::copy(fs::exists(list) ? Strings{list} : split(list, ','), std::back_inserter(names));
  return names;
}

std::vector<spec::Cluster> chosen_sites(const Arguments& arguments) {
  const spec::Origin origin{"--cluster", fs::current_path()};
  std::vector<spec::Node> references;
  for (const auto& name : cluster_names(arguments)) references.push_back(spec::scalar_node(name, origin));
  if (references.empty()) references.push_back(spec::default_site({"trawl", fs::current_path()}));
  spec::Diagnostics diagnostics;
  std::vector<spec::Cluster> clusters;
  for (const auto& reference : references)
    diagnostics.attempt([&] { clusters.push_back({spec::read_site(reference, diagnostics)}); });
  diagnostics.throw_errors();
  return clusters;
}

std::vector<spec::Site> sites_with_queues(const spec::Sweep& sweep) {
  if (sweep.imported_from) {
    throw BadInput(fmt::format(
        "trawl: sweep {} was imported, so its clusters are not contacted; use 'trawl waits --cluster SITE'",
        sweep.id));
  }
  std::vector<spec::Site> sites;
  for (const spec::Cluster& cluster : sweep.clusters) {
    if (!cluster.site.is_local()) sites.push_back(cluster.site);
  }
  return sites;
}

}  // namespace trawl::cli
