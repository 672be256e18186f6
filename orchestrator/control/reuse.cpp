#include "orchestrator/control/reuse.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <boost/crc.hpp>
#include <deque>
#include <set>

#include "common/units.h"
#include "orchestrator/spec/document.h"
#include "orchestrator/spec/own_program.h"
#include "orchestrator/store/queries.h"

namespace trawl::control {
namespace {

const Strings kSourceEndings = {".py", ".pyx", ".yaml", ".yml", ".toml", ".cfg", ".gin", ".sh",  ".c",
                                ".cc", ".cpp", ".h",    ".hpp", ".cu",   ".cuh", ".jl",  ".lua", ".R"};
// A data set may lie beside the code, and must not be walked.
constexpr std::size_t kMostEntriesInAFolder = 500;
constexpr std::size_t kMostEntriesLookedAt = 20'000;
constexpr std::int64_t kMostBytesOfAFile = 4 * kMebibyte;

bool is_environment(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / "pyvenv.cfg", unreadable) || fs::exists(folder / "conda-meta", unreadable);
}

// Nearest first, so that the limit falls on what is least likely to be code.
std::set<fs::path> source_files(const fs::path& root) {
  std::set<fs::path> files;
  std::size_t looked_at = 0;
  for (std::deque<fs::path> folders = {root}; !folders.empty() && looked_at < kMostEntriesLookedAt;
       folders.pop_front()) {
    std::set<fs::directory_entry> entries;
    std::error_code unreadable;
    const std::size_t most = folders.front() == root ? kMostEntriesLookedAt : kMostEntriesInAFolder;
    for (fs::directory_iterator entry(folders.front(), unreadable), end;
         entry != end && entries.size() <= most; entry.increment(unreadable))
      entries.insert(*entry);
    looked_at += entries.size();
    if (entries.size() > most) continue;
    for (const fs::directory_entry& entry : entries) {
      const fs::path& path = entry.path();
      if (path.filename().string().starts_with('.')) continue;
      if (entry.is_regular_file(unreadable) && is_one_of(path.extension().string(), kSourceEndings))
        files.insert(path);
      if (entry.is_directory(unreadable) && !entry.is_symlink(unreadable) && !is_environment(path))
        folders.push_back(path);
    }
  }
  return files;
}

// Adding a value to a sweep, or another sweep beside it, changes no trial.
bool is_sweep_file(const fs::path& path, const std::string& text) {
  if ((path.extension() != ".yaml" && path.extension() != ".yml") || !contains(text, "workload"))
    return false;
  try {
    const spec::Node document = spec::parse_document(text, {});
    const spec::Node* workload = document.find("workload");
    return workload != nullptr &&
           (workload->find("command") != nullptr || workload->find("dataset") != nullptr);
  } catch (const BadInput&) {
    return false;
  }
}

}  // namespace

std::string fingerprint_of(const spec::Sweep& sweep, const spec::Cluster& cluster) {
  spec::Workload workload = cluster.workload;
  // Code that is copied to a cluster is in a new folder each time.
  const fs::path folder = std::exchange(workload.cwd, "");
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> sum;
  const auto add = [&](const std::string& text) { sum.process_bytes(text.data(), text.size() + 1); };
  add(dump(Json{workload, sweep.search_paths, sweep.reporter, cluster.site.setup, cluster.site.worker,
                cluster.site.gpus, cluster.site.launcher, cluster.site.launcher_options}));

  std::set<fs::path> files = workload.is_builtin() ? std::set<fs::path>{} : source_files(folder);
  for (const auto& word : spec::words_of_commands(workload))
    files.insert({folder / word, folder / word.substr(word.find('=') + 1)});
  if (workload.is_builtin()) files.insert(plain_text(workload.builtin["model"]));
  for (const fs::path& path : files) {
    if (std::error_code not_a_path;
        !fs::is_regular_file(path, not_a_path) || ::access(path.c_str(), R_OK) != 0)
      continue;
    const File file(path, O_RDONLY);
    const std::string text = file.read(0, kMostBytesOfAFile);
    if (!is_sweep_file(path, text)) add(fmt::format("{} {} {}", path.filename().string(), file.size(), text));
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
      store::each_reusable(database, {id, cluster.site.name}, [&](const store::Row& row) {
        const store::TrialPlanned trial = row;
        found[cluster.site.name][plan::reuse_key(earlier.stages.at(trial.stage), trial)] = row;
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
