#include "worker/runner/protection/code_list.h"

#include <fcntl.h>

namespace trawl::protection {
namespace {

// A program that reads more has a data set with a file of labels for each sample.
constexpr int kMostConfigurationFiles = 200;
// What is in these differs from node to node, and is not the user's to change.
const Strings kSystemFolders = {"/usr", "/lib", "/lib64", "/bin",  "/sbin", "/etc",  "/opt",
                                "/var", "/run", "/dev",   "/proc", "/sys",  "/cvmfs"};

// Python opens only the bytecode, for as long as the source has not changed.
std::string source_of(const fs::path& path) {
  if (path.extension() != ".pyc" || path.parent_path().filename() != "__pycache__") return path;
  const std::string name = path.filename();
  return path.parent_path().parent_path() / (name.substr(0, name.find('.')) + ".py");
}

}  // namespace

CodeList::CodeList(const Policy& policy, Hints& hints) : policy_(policy), hints_(hints) {
  // It is on the job's first node, which is enough.
  if (fs::exists(fs::path(policy.code_list).parent_path()))
    list_.emplace(policy.code_list, O_WRONLY | O_CREAT | O_APPEND);
  hints_.ignores_configuration = !list_;
}

bool CodeList::is_users_code(const std::string& path, FileKind kind) const {
  if (is_within_any(path, policy_.caches) || is_within_any(path, policy_.own_folders)) return false;
  if (is_within_any(path, policy_.job_folders)) return false;
  const bool is_in_project = is_within(path, policy_.project);
  if (!is_in_project && is_within_any(path, kSystemFolders) && !is_installed(path)) return false;
  if (kind == FileKind::kCode) return true;
  // Hidden folders hold the settings of other tools, and often their secrets.
  const bool is_hidden = contains(path.substr(is_in_project ? policy_.project.size() : 0), "/.");
  return !is_hidden && !is_within_any(path, policy_.writable);
}

void CodeList::note_read(const View& view, const Entry& entry, bool is_executed) {
  const FileKind kind = is_executed ? FileKind::kCode : kind_of_file(entry.name());
  if (!list_ || kind == FileKind::kData || !S_ISREG(entry.mode())) return;
  const std::string path = source_of(entry.path);
  if (listed_.contains(path) || !is_users_code(path, kind)) return;
  if (kind == FileKind::kConfiguration && !is_installed(path) &&
      ++configuration_files_ > kMostConfigurationFiles) {
    if (!hints_.ignores_configuration.exchange(true)) add(std::nullopt);
    return;
  }
  listed_.insert(path);
  const Entry source = path == entry.path ? entry : view.find(source_of(entry.real.value_or(entry.path)));
  if (!source.exists() || source.is_copy() || source.is_moved) return;
  // A container's image is watched as one file.
  if (std::error_code absent; fs::equivalent(view.for_tracer(source), source.path, absent))
    add(FileVersion::at(source.path));
}

void CodeList::note_link(const std::string& name, const Entry& entry) {
  const std::string path = source_of(name), target = source_of(entry.path);
  // Such a link may be gone with the trial.
  const bool may_be_the_trials =
      is_within_any(path, policy_.writable) || is_within_any(path, policy_.own_folders);
  std::error_code absent;
  if (!list_ || is_installed(target) || !listed_.contains(target) || may_be_the_trials ||
      !listed_.insert(path).second || !fs::equivalent(path, target, absent))
    return;
  // The file is kept under its own name, and a copy of it is what the trial reads if it has been edited.
  if (auto file = entry.is_copy() ? std::nullopt : FileVersion::at(path)) {
    file->is_link = true;
    add(file);
  }
}

void CodeList::add(const std::optional<FileVersion>& file) {
  std::string line = line_for_code_list(file);
  list_.value().write(line);
}

}  // namespace trawl::protection
