#include "orchestrator/control/reuse.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <boost/algorithm/string/erase.hpp>
#include <boost/crc.hpp>
#include <set>

#include "common/records/code_snapshot.h"
#include "common/text/units.h"
#include "orchestrator/spec/sweep/own_program.h"
#include "orchestrator/store/queries.h"

namespace trawl::control {
namespace {

constexpr std::int64_t kMostBytesOfAFile = 4 * kMebibyte;

// If what the earlier sweep ran is still what the user has, the new sweep's own trials are held to it too.
bool adopt_code(const store::Store& store, const spec::Sweep& earlier, const spec::Sweep& sweep,
                const spec::Cluster& cluster) {
  CodeSnapshot code(store.sweep(earlier.id).code_snapshot());
  for (const spec::Cluster& before : earlier.clusters) {
    if (before.site.name == cluster.site.name)
      code.relocate(fs::weakly_canonical(before.workload.cwd), fs::weakly_canonical(cluster.workload.cwd));
  }
  if (!code.is_current()) return false;
  CodeSnapshot(store.sweep(sweep.id).code_snapshot()).add_all_of(code);
  return true;
}

}  // namespace

std::string fingerprint_of(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  const spec::Workload& workload = cluster.workload;
  const fs::path folder = workload.cwd;
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> sum;
  const auto add = [&](const std::string& text) { sum.process_bytes(text.data(), text.size() + 1); };
  // Code that is copied to a cluster is in a new folder each time, which is named after the sweep.
  add(boost::erase_all_copy(dump(Json(workload)), sweep.id));
  add(dump(Json{sweep.search_paths, sweep.reporter, cluster.site.setup, cluster.site.worker,
                cluster.site.gpus, cluster.site.launcher, cluster.site.launcher_options,
                cluster.default_params}));

  // A snapshot knows code by its ending, and these may be anything.
  std::set<fs::path> files;
  for (const auto& word : spec::words_of_commands(workload))
    files.insert({folder / word, folder / word.substr(word.find('=') + 1)});
  if (workload.is_builtin()) files.insert(plain_text(workload.builtin["model"]));
  for (const fs::path& path : files) {
    if (!FileVersion::at(path) || ::access(path.c_str(), R_OK) != 0) continue;
    const File file(path, O_RDONLY);
    add(fmt::format("{} {} {}", path.filename().string(), file.size(), file.read(0, kMostBytesOfAFile)));
  }
  return fmt::format("{:016x}", sum.checksum());
}

std::map<std::string, plan::Reusable> find_reusable(const store::Store& store, const spec::Sweep& sweep) {
  std::map<std::string, plan::Reusable> found;
  if (!store.exists()) return found;
  const store::Database database = store.open_database();
  for (const auto& cluster : sweep.clusters) {
    if (cluster.site.is_remote()) continue;
    for (const auto& id : store::list_sweeps_of_same_code(database, cluster.site.name, cluster.fingerprint)) {
      const spec::Sweep earlier = store.sweep(id).read_spec();
      if (!cluster.workload.is_builtin() && !adopt_code(store, earlier, sweep, cluster)) continue;
      store::each_reusable(
          database, {id, cluster.site.name},
          [&](const store::TrialPlanned& trial, const store::TrialReused& result) {
            found[cluster.site.name][plan::reuse_key(earlier.stages.at(trial.stage), trial)] = result;
          });
    }
  }
  return found;
}

plan::Reusable read_reusable(const store::SweepFolder& folder, const std::string& cluster) {
  const fs::path file = folder.reusable_results(cluster);
  return fs::exists(file) ? Json::parse(read_file(file)).get<plan::Reusable>() : plan::Reusable{};
}

}  // namespace trawl::control
