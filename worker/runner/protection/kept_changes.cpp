#include "worker/runner/protection/kept_changes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/text/units.h"
#include "worker/runner/protection/overlay.h"

namespace trawl::protection {
namespace {

// A set-up that removes an archive after unpacking it needs the room.
constexpr std::int64_t kLargestBackup = 64 * kMebibyte;
// The time, the size of the list of moves, the path, and its backup unless it did not exist.
constexpr std::size_t kFieldsOfAChange = 4;

fs::path undo_log_in(const fs::path& scratch) { return scratch / "undo"; }
fs::path backups_in(const fs::path& scratch) { return scratch / "backups"; }

bool back_up(const fs::path& path, const fs::path& backup) {
  std::error_code error;
  fs::create_directories(backup.parent_path());
  auto how = fs::copy_options::recursive | fs::copy_options::copy_symlinks;
  const fs::file_status status = fs::symlink_status(path);
  if (fs::is_regular_file(status) && fs::file_size(path) > kLargestBackup) return false;
  if (fs::is_directory(status)) how |= fs::copy_options::create_hard_links;
  fs::copy(path, backup, how, error);
  return !error;
}

// It has an effect only once, unless it is asked to go further back.
void undo_since(double time, const fs::path& scratch, Changes& changes) {
  const Strings fields = split(File(undo_log_in(scratch), O_RDONLY | O_CREAT).read(), '\0');
  std::size_t kept = fields.size() / kFieldsOfAChange * kFieldsOfAChange;
  std::optional<double> moves_size;
  for (; kept > 0 && to_number(fields[kept - kFieldsOfAChange]) >= time; kept -= kFieldsOfAChange) {
    const fs::path path = fields[kept - 2], backup = fields[kept - 1];
    moves_size = to_number(fields[kept - 3]);
    std::error_code out_of_reach;
    fs::remove_all(path, out_of_reach);
    if (!backup.empty())
      fs::copy(backup, path, fs::copy_options::recursive | fs::copy_options::copy_symlinks, out_of_reach);
  }
  if (!moves_size) return;
  changes.cut_moves(static_cast<std::int64_t>(*moves_size));
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < kept; ++i) bytes += fields[i].size() + 1;
  fs::resize_file(undo_log_in(scratch), bytes);
}

std::optional<double> latest_time_in(const fs::path& file) {
  std::optional<double> latest;
  for (const auto& line : lines_of(fs::exists(file) ? read_file(file) : ""))
    latest = std::max(latest, to_number(line));
  return latest;
}

// A folder that was made anew is taken whole, so the cost does not grow with the files in it.
void add_copies(const Changes& changes, const View& view, const std::string& folder,
                std::map<std::string, std::string>& found) {
  for (const fs::path& copy : fs::directory_iterator(changes.copy_of(folder))) {
    const std::string path = folder + "/" + copy.filename().string();
    const Entry entry = view.find(AT_FDCWD, path, false);
    if (entry.is_copy()) found[path] = copy;
    if (S_ISDIR(entry.copy_mode) && (!entry.is_copy() || changes.has_moves_below(path)))
      add_copies(changes, view, path, found);
  }
}

}  // namespace

UndoLog::UndoLog(const Changes& changes, const Policy& policy)
    : changes_(changes),
      policy_(policy),
      never_undone_(policy.writable),
      log_(undo_log_in(policy.scratch), O_WRONLY | O_CREAT | O_APPEND) {
  std::erase_if(never_undone_, [&](const std::string& path) { return is_one_of(path, policy.job_folders); });
}

void UndoLog::remember(const Entry& entry, bool is_writable) {
  // Without their bytecode, each trial would compile the packages of a new virtualenv again.
  if (entry.error != 0 || entry.is_open_file || contains(entry.path, "/__pycache__")) return;
  if (is_writable &&
      (!is_within_any(entry.path, policy_.job_folders) || is_within_any(entry.path, never_undone_)))
    return;
  const std::string path = is_writable ? entry.path : changes_.copy_of(entry.path);
  for (std::string_view part = path; !part.empty(); part = part.substr(0, part.rfind('/'))) {
    if (remembered_.contains(part)) return;
  }
  fs::path backup;
  if ((is_writable ? entry.real_mode : entry.copy_mode) != 0) {
    backup = backups_in(policy_.scratch) / std::to_string(log_.size());
    if (!back_up(path, backup)) return;
  }
  remembered_.insert(path);
  std::string record = fmt::format("{1:.6f}{0}{2}{0}{3}{0}{4}{0}", '\0', wall_time(),
                                   changes_.hints().moves_size.load(), path, backup.string());
  log_.write(record);
}

void take_over_kept_changes(const Policy& policy, Changes& changes) {
  if (fs::exists(policy.discarded)) {
    Changes discarded(policy.discarded);
    undo_since(0, policy.discarded, discarded);
    fs::remove_all(policy.discarded);
  }
  if (!fs::exists(policy.inherited)) return;
  Changes earlier(policy.inherited);
  const Changes::Lock lock(earlier);
  if (const auto time = latest_time_in(policy.undo_times)) undo_since(*time, policy.inherited, earlier);
  std::map<std::string, std::string> files = earlier.moves();
  add_copies(earlier, View(earlier, policy, ::getpid(), ::getpid(), nullptr), "", files);
  const View view(changes, policy, ::getpid(), ::getpid(), nullptr);
  for (const auto& [path, real] : files) Overlay(changes, policy, view).lay_over(path, real);
}

}  // namespace trawl::protection
