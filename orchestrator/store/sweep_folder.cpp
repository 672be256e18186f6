#include "orchestrator/store/sweep_folder.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "common/records/journal.h"
#include "common/records/stored_json.h"

namespace trawl::store {
namespace {

constexpr std::string_view kControllerPrefix = "controller-";

fs::path seal_file(fs::path journal) { return journal.replace_extension(".seal"); }

CorruptData damaged_file(const fs::path& path, std::string_view cause) {
  return CorruptData{
      fmt::format("{} is damaged ({}); restore it, or move its sweep's folder away", path.string(), cause)};
}

// From that file's content, or its name.
template <typename Number>
Number stored_number(std::string_view text, const fs::path& file) {
  Number number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (number < 0) throw damaged_file(file, "a number is missing");
  return number;
}

std::int64_t read_stored_number(const fs::path& file) {
  return stored_number<std::int64_t>(read_file(file), file);
}

}  // namespace

fs::path SweepFolder::controller_journal(const std::string& cluster, int lease) const {
  return journals(cluster) / fmt::format("{}{}.journal", kControllerPrefix, lease);
}

JobFolder SweepFolder::job(const std::string& cluster, const std::string& name) const {
  return JobFolder(this->cluster(cluster) / "jobs" / name);
}

spec::Sweep SweepFolder::read_spec() const {
  const Json stored = parse_stored_object(read_file(spec_file()));
  if (stored.is_null()) throw damaged_file(spec_file(), "it is not a JSON object");
  try {
    if (stored.value("format", 0.0) > spec::kSweepFormat)
      throw Failure(fmt::format("sweep {} was submitted by a newer trawl; use that version", id()));
    check_whole_numbers<spec::Sweep>(stored);
    spec::Sweep sweep = stored;
    std::set<std::string> names;
    for (const spec::Cluster& cluster : sweep.clusters) {
      if (!names.insert(cluster.site.name).second) throw CorruptData("two clusters have one name");
    }
    return sweep;
  } catch (const Json::exception& error) {
    throw damaged_file(spec_file(), cause_of(error));
  } catch (const CorruptData& damage) {
    throw damaged_file(spec_file(), damage.what());
  }
}

std::optional<std::int64_t> SweepFolder::import_stamp() const {
  return fs::exists(import_stamp_file()) ? std::optional(read_stored_number(import_stamp_file()))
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
    if (name.starts_with(kControllerPrefix))
      journal.lease = stored_number<int>(name.substr(kControllerPrefix.size()), path);
    if (files.contains(seal_file(path))) journal.seal = read_stored_number(seal_file(path));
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

fs::path SweepFolder::program() const { return store() / read_spec().controller; }

}  // namespace trawl::store
