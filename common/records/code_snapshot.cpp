#include "common/records/code_snapshot.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "common/text/text.h"
#include "common/text/units.h"

namespace trawl {
namespace {

constexpr std::int64_t kLargestCopiedFile = 4 * kMebibyte;
// Past this many, a data set's files are being taken for configuration.
constexpr std::size_t kMostCopiedFiles = 5000;
constexpr std::int64_t kNanosecondsInASecond = 1'000'000'000;

// The snapshot grows by numbered files, each of which is created once.
struct SnapshotPart {
  std::vector<FileVersion> files;
  bool is_complete = true;

  TRAWL_JSON(SnapshotPart, files, is_complete)
};

fs::path part_file(const fs::path& folder, int number) {
  return folder / fmt::format("files-{}.json", number);
}

// Of a large file, its start and its size must do.
std::string start_of(const std::string& path) { return File(path, O_RDONLY).read(0, kLargestCopiedFile); }

// A package that each job installs afresh has new times and the same content.
bool is_unchanged(const FileVersion& kept) {
  const auto now = FileVersion::at(kept.path);
  return now && (now->has_size_and_time_of(kept) ||
                 (now->size == kept.size && digest_of(start_of(kept.path)) == kept.digest));
}

bool is_as_read(const FileVersion& read) {
  const auto now = FileVersion::at(read.path);
  return now && now->has_size_and_time_of(read);
}

}  // namespace

std::optional<FileVersion> FileVersion::at(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion{path, status.st_size,
                     status.st_mtim.tv_sec * kNanosecondsInASecond + status.st_mtim.tv_nsec};
}

fs::file_time_type FileVersion::time() const {
  return std::chrono::file_clock::from_sys(
      std::chrono::sys_time<std::chrono::nanoseconds>(std::chrono::nanoseconds(modified)));
}

bool is_installed(std::string_view path) {
  return contains(path, "-packages/") || contains(path, "/lib/python3");
}

std::string line_for_code_list(const std::optional<FileVersion>& file) {
  const std::string line = file ? dump(Json(*file)) : "";
  // JSON cannot hold a name that is not UTF-8.
  return (file && !contains(line, "\uFFFD") ? line : "null") + "\n";
}

CodeRead read_code_list(const fs::path& list) {
  CodeRead read{.is_complete = fs::exists(list)};
  for (const auto& line : lines_of(read.is_complete ? read_file(list) : "")) {
    const Json file = Json::parse(line, nullptr, false);
    if (file.is_object()) read.files.push_back(file);
    read.is_complete = read.is_complete && file.is_object();
  }
  return read;
}

CodeSnapshot::CodeSnapshot(fs::path folder) : folder_(std::move(folder)) { catch_up(); }

void CodeSnapshot::catch_up() {
  if (!fs::exists(folder_)) return;
  // Opening the folder makes NFS drop a cached "no such file".
  const File folder(folder_, O_RDONLY | O_DIRECTORY);
  for (; fs::exists(part_file(folder_, parts_ + 1)); ++parts_) {
    const SnapshotPart part = Json::parse(read_file(part_file(folder_, parts_ + 1)));
    for (const FileVersion& file : part.files) files_.emplace(file.path, file);
    is_complete_ = is_complete_ && part.is_complete;
  }
}

fs::path CodeSnapshot::copy_of(const FileVersion& file) const {
  return folder_ /
         fmt::format("{}-{}-{}", digest_of(fs::path(file.path).filename().string()), file.digest, file.size);
}

std::vector<FileVersion> CodeSnapshot::edited_files() const {
  std::vector<FileVersion> edited;
  for (const auto& [path, file] : files_) {
    if (file.is_copied && !is_unchanged(file)) edited.push_back(file);
  }
  return edited;
}

void CodeSnapshot::relocate(const std::string& from, const std::string& to) {
  for (auto& [path, file] : std::exchange(files_, {})) {
    if (path.starts_with(from + "/")) file.path.replace(0, from.size(), to);
    files_.emplace(file.path, file);
  }
}

bool CodeSnapshot::is_current() const {
  return parts_ > 0 && is_complete_ &&
         std::ranges::all_of(files_, [](const auto& entry) { return is_unchanged(entry.second); });
}

std::optional<std::string> CodeSnapshot::find_conflict(const CodeRead& read) {
  catch_up();
  for (const FileVersion& file : read.files) {
    const auto kept = files_.find(file.path);
    if (kept != files_.end() && file.has_size_and_time_of(kept->second)) continue;
    if (!is_as_read(file) || (kept != files_.end() && !is_unchanged(kept->second))) return file.path;
    // So that the next trial need not read it again.
    if (kept != files_.end()) kept->second.modified = file.modified;
  }
  return std::nullopt;
}

// False if it was edited meanwhile.
bool CodeSnapshot::keep(FileVersion& file) const {
  std::string content = start_of(file.path);
  file.digest = digest_of(content);
  if (!is_as_read(file)) return false;
  // Only the user may read it, since a configuration file may hold a secret.
  const bool is_program = (fs::status(file.path).permissions() & fs::perms::owner_exec) != fs::perms::none;
  if (file.is_copied) create_once(copy_of(file), std::move(content), is_program ? 0700 : 0600);
  return true;
}

std::optional<std::string> CodeSnapshot::add(const CodeRead& read) {
  while (true) {
    if (auto conflict = find_conflict(read)) return conflict;
    SnapshotPart part{.is_complete = read.is_complete};
    std::ranges::copy_if(read.files, std::back_inserter(part.files),
                         [&](const FileVersion& file) { return !files_.contains(file.path); });
    if (parts_ > 0 && part.files.empty() && (read.is_complete || !is_complete_)) return std::nullopt;
    fs::create_directories(folder_);
    std::size_t copies =
        std::ranges::count_if(files_, [](const auto& entry) { return entry.second.is_copied; });
    for (FileVersion& file : part.files) {
      file.is_copied = !file.is_link && file.size <= kLargestCopiedFile && !is_installed(file.path) &&
                       copies++ < kMostCopiedFiles;
      if (!keep(file)) return file.path;
    }
    // Whether this job or another wrote the next part, the next turn takes it in.
    create_once(part_file(folder_, parts_ + 1), dump(Json(part)));
  }
}

void CodeSnapshot::add_all_of(const CodeSnapshot& other) {
  SnapshotPart part;
  fs::create_directories(folder_);
  for (const auto& [path, file] : other.files_) {
    if (files_.contains(path)) continue;
    if (file.is_copied) fs::copy_file(other.copy_of(file), copy_of(file), fs::copy_options::skip_existing);
    part.files.push_back(file);
  }
  create_once(part_file(folder_, parts_ + 1), dump(Json(part)));
  catch_up();
}

}  // namespace trawl
