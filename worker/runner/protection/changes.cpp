#include "worker/runner/protection/changes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "worker/runner/protection/policy.h"

namespace trawl::protection {
namespace {

constexpr std::size_t kFieldsOfAMove = 4;

// The keys that start with the folder and a slash. '0' is the character after the slash.
template <typename Map>
auto keys_below(Map& map, const std::string& folder) {
  return std::pair(map.lower_bound(folder + '/'), map.lower_bound(folder + '0'));
}

}  // namespace

Changes::Changes(const fs::path& scratch)
    : copies_(scratch / "files"),
      list_(scratch / "moves", O_RDWR | O_CREAT | O_APPEND),
      hints_file_(scratch / "hints", O_RDWR | O_CREAT) {
  fs::create_directories(copies_);
  errno = ::posix_fallocate(hints_file_.descriptor(), 0, sizeof(Hints));
  void* mapped = errno != 0 ? MAP_FAILED
                            : ::mmap(nullptr, sizeof(Hints), PROT_READ | PROT_WRITE, MAP_SHARED,
                                     hints_file_.descriptor(), 0);
  if (mapped == MAP_FAILED) throw_system_error("write", hints_file_.path());
  hints_ = static_cast<Hints*>(mapped);
  copies_.copy(hints_->copies.data(), hints_->copies.size() - 1);
}

Changes::~Changes() { ::munmap(hints_, sizeof(Hints)); }

Changes::Lock::Lock(Changes& changes) : descriptor_(changes.list_.descriptor()) {
  ::flock(descriptor_, LOCK_EX);
  changes.catch_up();
}

Changes::Lock::~Lock() { ::flock(descriptor_, LOCK_UN); }

void Changes::catch_up() {
  const std::int64_t size = hints_->moves_size;
  if (size == list_read_) return;
  const Strings fields = split(list_.read(list_read_, size - list_read_), '\0');
  list_read_ = size;
  for (std::size_t i = 0; i + kFieldsOfAMove <= fields.size(); i += kFieldsOfAMove)
    apply(fields[i].at(0), fields[i + 1], fields[i + 2], fields[i + 3]);
}

void Changes::note(char kind, const std::string& from, const std::string& to, const std::string& real) {
  std::string record = fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0', kind, from, to, real);
  list_.write(record);
  hints_->moves_size = list_.size();
  catch_up();
}

std::map<std::string, std::string> Changes::take_moves_below(const std::string& folder) {
  const auto [first, last] = keys_below(moves_, folder);
  std::map<std::string, std::string> taken(first, last);
  moves_.erase(first, last);
  return taken;
}

void Changes::apply(char kind, const std::string& from, const std::string& to, const std::string& real) {
  if (kind == kAdded) {
    added_.insert(to);
    return;
  }
  if (!to.empty()) {
    take_moves_below(to);
    moves_[to] = real;
  }
  if (kind == kFolderMoved && !real.empty()) moved_folders_.insert(real);
  if (from.empty()) return;
  for (const auto& [path, file] : take_moves_below(from)) {
    if (!to.empty()) moves_[to + path.substr(from.size())] = file;
  }
  moves_[from] = "";
}

void Changes::cut_moves(std::int64_t size) {
  fs::resize_file(list_.path(), size);
  hints_->moves_size = size;
  list_read_ = 0;
  moves_.clear();
  moved_folders_.clear();
  added_.clear();
  catch_up();
}

bool Changes::has_moves_below(const std::string& folder) const {
  const auto [first, last] = keys_below(moves_, folder);
  return first != last;
}

std::optional<std::string> Changes::moved_to(const std::string& path) const {
  const auto found = moves_.find(path);
  return found == moves_.end() ? std::nullopt : std::optional(found->second);
}

Strings Changes::moved_names_in(const std::string& folder) const {
  Strings names;
  for (auto [move, last] = keys_below(moves_, folder); move != last; ++move) {
    if (std::string name = move->first.substr(folder.size() + 1); !contains(name, "/"))
      names.push_back(std::move(name));
  }
  return names;
}

bool Changes::has_moves_into(const std::string& folder) const {
  const auto [first, last] = keys_below(moves_, folder);
  return std::any_of(first, last, [](const auto& move) { return !move.second.empty(); });
}

std::string Changes::as_seen(const std::string& real) const {
  if (is_within(real, copies_)) return real.substr(copies_.size());
  // The innermost first.
  for (auto folder = moved_folders_.rbegin(); folder != moved_folders_.rend(); ++folder) {
    if (!is_within(real, *folder)) continue;
    for (const auto& [path, file] : moves_) {
      if (file == *folder) return path + real.substr(folder->size());
    }
  }
  return real;
}

bool Changes::is_added(const std::string& path) const {
  for (std::string_view part = path; !part.empty(); part = part.substr(0, part.rfind('/'))) {
    if (added_.contains(part)) return true;
  }
  return false;
}

}  // namespace trawl::protection
