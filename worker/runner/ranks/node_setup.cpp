#include "worker/runner/ranks/node_setup.h"

#include <fmt/format.h>

#include "common/error.h"
#include "worker/runner/ranks/agent_pool.h"
#include "worker/runner/staging/page_cache.h"
#include "worker/runner/staging/staging.h"

namespace trawl::runner {

Strings run_on_every_node(RankLayout layout, const std::function<NodeSetup(int)>& setup, File& log,
                          const std::function<bool()>& keep_going) {
  layout.launcher = layout.node_launcher;
  layout.per_node = 1;
  AgentPool agents(layout, log);
  std::map<int, std::string> folders;
  for (bool has_ordered = false; std::ssize(folders) < layout.nodes;) {
    if (!keep_going()) throw Failure("the job's time ran out; raise workload.stage_time and resources.time");
    for (const auto& [node, kind, body] : agents.receive(0.2)) {
      if (folders.contains(node)) continue;
      const std::string name = agents.hello(node).value().node;
      if (kind != "done") throw Failure(fmt::format("{} no longer answers", name));
      if (body.contains("failure"))
        throw Failure(fmt::format("on {}: {}", name, plain_text(body["failure"])));
      folders[node] = body["folder"];
    }
    if (!agents.is_complete() || std::exchange(has_ordered, true)) continue;
    for (int node = 0; node < layout.nodes; ++node) agents.send(node, "setup", setup(node));
  }
  Strings in_order;
  for (const auto& [node, folder] : folders) in_order.push_back(folder);
  return in_order;
}

Json set_up_node(const NodeSetup& setup, const File& log, const std::function<bool()>& keep_going) {
  try {
    if (setup.cache) {
      PageCache(setup.cached, keep_going).bring_to(*setup.cache, setup.room.value_or(spare_memory()));
      return {{"folder", ""}};
    }
    const fs::path folder = local_disk_at(setup.local_disk) / setup.folder_name;
    // If it is there already, nodes share that disk, and another is at work.
    if (setup.removes_folder) {
      std::error_code shared;
      fs::remove_all(folder, shared);
    } else if (fs::create_directory(folder)) {
      fs::permissions(folder, fs::perms::owner_all);
      stage_into(folder, setup.staging, setup.cwd, log, keep_going);
    }
    return {{"folder", folder.string()}};
  } catch (const std::exception& error) {
    return {{"failure", error.what()}};
  }
}

}  // namespace trawl::runner
