#include "worker/runner/ranks/node_setup.h"

#include <fmt/format.h>

#include "common/error.h"
#include "worker/runner/ranks/agent_pool.h"
#include "worker/runner/staging/page_cache.h"
#include "worker/runner/staging/staging.h"

namespace trawl::runner {

Strings run_on_every_node(Spread spread, const std::function<Chore(int)>& chore, File& log,
                          const std::function<bool()>& keep_going) {
  spread.launcher = spread.node_launcher;
  spread.per_node = 1;
  Muster muster(spread, log);
  std::map<int, std::string> folders;
  for (bool has_ordered = false; std::ssize(folders) < spread.nodes;) {
    if (!keep_going()) throw Failure("the job's time ran out; raise workload.stage_time and resources.time");
    for (const auto& [node, kind, body] : muster.receive(0.2)) {
      if (folders.contains(node)) continue;
      const std::string name = muster.hello(node).value().node;
      if (kind != "done") throw Failure(fmt::format("{} no longer answers", name));
      if (body.contains("failure"))
        throw Failure(fmt::format("on {}: {}", name, plain_text(body["failure"])));
      folders[node] = body["folder"];
    }
    if (!muster.is_complete() || std::exchange(has_ordered, true)) continue;
    for (int node = 0; node < spread.nodes; ++node) muster.send(node, "chore", chore(node));
  }
  Strings in_order;
  for (const auto& [node, folder] : folders) in_order.push_back(folder);
  return in_order;
}

Json do_chore(const Chore& chore, const File& log, const std::function<bool()>& keep_going) {
  try {
    if (chore.cache) {
      PageCache(chore.cached, keep_going).bring_to(*chore.cache, chore.room.value_or(spare_memory()));
      return {{"folder", ""}};
    }
    const fs::path folder = local_disk_at(chore.local_disk) / chore.folder_name;
    // If it is there already, nodes share that disk, and another is at work.
    if (chore.removes_folder) {
      std::error_code shared;
      fs::remove_all(folder, shared);
    } else if (fs::create_directory(folder)) {
      fs::permissions(folder, fs::perms::owner_all);
      stage_into(folder, chore.staging, chore.cwd, log, keep_going);
    }
    return {{"folder", folder.string()}};
  } catch (const std::exception& error) {
    return {{"failure", error.what()}};
  }
}

}  // namespace trawl::runner
