#include "orchestrator/scheduler/pbs/pbs_site.h"

#include "common/text/units.h"
#include "orchestrator/scheduler/discover.h"
#include "orchestrator/scheduler/pbs/pbs_output.h"

namespace trawl::scheduler {

std::string describe_pbs_site(const std::string& nodes, const std::string& queues,
                              const std::string& default_queue) {
  Discovery found;
  for (auto& [name, node] : read_pbs_listing(nodes)) {
    const std::int64_t count = whole_number(node["resources_available.ngpus"]);
    if (count <= 0) continue;
    const std::string& mem = node["resources_available.mem"];
    FoundGpu gpu{"", whole_number(node["resources_available.ncpus"]) / count,
                 mem.empty() ? 0 : parse_bytes(mem) / count};
    std::string type = "gpu";
    // PBS has no standard name for the model; these are the ones that sites define.
    for (const std::string resource : {"gpu_model", "gpu_type", "gputype"}) {
      if (const std::string& model = node["resources_available." + resource]; !model.empty()) {
        type = lower_case(model);
        gpu.request = "select: " + yaml_text(fmt::format("{}={}", resource, model));
      }
    }
    found.add_gpu(type, gpu);
  }
  for (auto& [name, queue] : read_pbs_listing(queues)) {
    if (queue["enabled"] != "True" || queue["from_route_only"] == "True") continue;
    found.partitions.push_back({name, name == default_queue, queue["resources_max.walltime"]});
  }
  return describe_discovery("pbs", found);
}

}  // namespace trawl::scheduler
