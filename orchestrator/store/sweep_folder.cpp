#include "orchestrator/store/sweep_folder.h"

#include <fmt/format.h>

#include <set>

#include "common/error.h"
#include "common/journal.h"

namespace trawl::store {
namespace {

constexpr std::string_view kControllerPrefix = "controller-";

fs::path seal_file(fs::path journal) { return journal.replace_extension(".seal"); }

}  // namespace

fs::path SweepFolder::controller_journal(const std::string& cluster, int lease) const {
  return journals(cluster) / fmt::format("{}{}.journal", kControllerPrefix, lease);
}

JobFolder SweepFolder::job(const std::string& cluster, const std::string& name) const {
  return JobFolder(this->cluster(cluster) / "jobs" / name);
}

spec::Sweep SweepFolder::read_spec() const {
  const Json stored = Json::parse(read_file(spec_file()), nullptr, false);
  if (!stored.is_object())
    throw Failure(fmt::format("{} is damaged; restore it, or move its folder away", spec_file().string()));
  if (stored.value("format", 0) > spec::kSweepFormat) {
    throw Failure(fmt::format("sweep {} was submitted by a newer trawl; use that version", id()));
  }
  return stored;
}

std::optional<std::int64_t> SweepFolder::import_stamp() const {
  return fs::exists(import_stamp_file()) ? std::optional(std::stoll(read_file(import_stamp_file())))
                                         : std::nullopt;
}

Strings SweepFolder::cluster_names() const {
  Strings names;
  for (const auto& entry : fs::directory_iterator(path_ / "clusters")) {
    if (entry.is_directory()) names.push_back(entry.path().filename());
  }
  return names;
}

std::vector<JournalFile> SweepFolder::list_journals(const std::string& cluster) const {
  const std::set<fs::path> files(fs::directory_iterator(journals(cluster)), {});
  std::vector<JournalFile> found;
  for (const fs::path& path : files) {
    if (path.extension() != ".journal") continue;
    JournalFile& journal = found.emplace_back(JournalFile{path});
    const std::string name = path.stem();
    if (name.starts_with(kControllerPrefix)) journal.lease = std::stoi(name.substr(kControllerPrefix.size()));
    if (files.contains(seal_file(path))) journal.seal = std::stoll(read_file(seal_file(path)));
  }
  std::ranges::stable_sort(found, {}, [last = import_journal(cluster)](const JournalFile& file) {
    return std::pair(file.path == last, file.lease.value_or(std::numeric_limits<int>::max()));
  });
  return found;
}

void SweepFolder::seal(const fs::path& journal) { seal(journal, end_of_whole_records(journal)); }

void SweepFolder::seal(const fs::path& journal, std::int64_t offset) {
  create_once(seal_file(journal), std::to_string(offset));
}

}  // namespace trawl::store
