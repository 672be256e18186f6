#include "orchestrator/cli/queue_sites.h"

#include <fmt/format.h>

#include "common/error.h"

namespace trawl::cli {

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
