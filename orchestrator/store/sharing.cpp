#include "orchestrator/store/sharing.h"

#include <fmt/format.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "common/error.h"
#include "common/os/files.h"
#include "common/text/text.h"

namespace trawl::store {
namespace {

// A store may be made in a folder that others can read, so each of its parts is closed by itself.
const Strings kStoreFolders = {"sweeps", "programs", "waits"};
constexpr const char* kDatabaseFile = "trawl.db";
const Strings kOtherStoreFiles = {kDatabaseFile, "trawl.db-journal", ".gitignore", "worker"};

constexpr fs::perms kNotOwners = fs::perms::group_all | fs::perms::others_all;
constexpr fs::perms kWriteByOthers = fs::perms::group_write | fs::perms::others_write;
constexpr fs::perms kExecute = fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec;

bool make_private_folder(const fs::path& path) {
  if (::mkdir(path.c_str(), S_IRWXU) == 0) return true;
  if (errno != EEXIST || !fs::is_directory(path)) throw_system_error("create", path);
  return false;
}

fs::perms permissions_for(Readers readers) {
  constexpr fs::perms kGroup = fs::perms::group_read | fs::perms::group_exec;
  if (readers == Readers::kNobody) return fs::perms::none;
  return readers == Readers::kGroup ? kGroup : kGroup | fs::perms::others_read | fs::perms::others_exec;
}

// By its name or its number.
gid_t group_id(const std::string& name) {
  gid_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  const group* found = error == std::errc() && *end == '\0' ? ::getgrgid(number) : ::getgrnam(name.c_str());
  if (found == nullptr)
    throw BadInput(fmt::format("trawl: there is no group '{}'; 'id -Gn' lists yours", name));
  return found->gr_gid;
}

struct Grant {
  // What others may do. Without it, they may do what they could before, but for writing.
  std::optional<fs::perms> permissions;
  std::optional<gid_t> group;

  void apply_to(const fs::path& path) const {
    const fs::file_status status = fs::symlink_status(path);
    if (!fs::is_directory(status) && !fs::is_regular_file(status)) return;
    fs::perms wanted = status.permissions() & ~kWriteByOthers;
    if (permissions) {
      const bool executable = (wanted & fs::perms::owner_exec) != fs::perms::none;
      wanted = (wanted & ~kNotOwners) | (executable ? *permissions : *permissions & ~kExecute);
    }
    // New files then belong to the group too.
    if (group && fs::is_directory(status)) wanted |= fs::perms::set_gid;
    const bool changed = (!group || ::lchown(path.c_str(), static_cast<uid_t>(-1), *group) == 0) &&
                         ::chmod(path.c_str(), static_cast<mode_t>(wanted)) == 0;
    // A running sweep's drafts come and go.
    if (!changed && errno != ENOENT) throw_system_error("change who may read", path);
  }

  // The contents first, so that a folder opens only once nothing in it can be changed by others.
  void apply_to_all(const fs::path& path) const {
    // A program that wrote a private file had its reasons, and the user's configuration may hold secrets.
    const fs::path above = path.parent_path().parent_path().filename();
    const bool holds_users_files = (path.filename() == "trials" && above == "clusters") ||
                                   (path.filename() == "code" && above == "sweeps");
    const Grant grant = holds_users_files ? Grant{std::nullopt, group} : *this;
    if (std::error_code gone; fs::is_directory(fs::symlink_status(path))) {
      for (const auto& entry : fs::directory_iterator(path, gone)) grant.apply_to_all(entry.path());
    }
    grant.apply_to(path);
  }
};

bool holds_only_the_store(const fs::path& folder) {
  return std::ranges::all_of(fs::directory_iterator(folder), [](const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    return is_one_of(name, kStoreFolders) || is_one_of(name, kOtherStoreFiles) || name.starts_with(".trawl-");
  });
}

struct stat status_of(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) throw_system_error("read", path);
  return status;
}

Strings obstacles(const fs::path& store, Readers readers) {
  Strings found;
  const gid_t group = status_of(store / "sweeps").st_gid;
  for (fs::path folder = store; folder != folder.root_path(); folder = folder.parent_path()) {
    const struct stat status = status_of(folder);
    const mode_t entry = readers == Readers::kGroup && status.st_gid == group ? S_IXGRP : S_IXOTH;
    if ((status.st_mode & entry) == 0)
      found.push_back(fmt::format("they cannot pass through {}; open it with 'chmod {}+x', or move the store",
                                  folder.string(), entry == S_IXGRP ? 'g' : 'o'));
  }
  const mode_t mask = ::umask(0);
  ::umask(mask);
  const fs::perms of_new_files = static_cast<fs::perms>(~mask) & kNotOwners;
  const fs::perms wanted = permissions_for(readers);
  const bool hides = (of_new_files & wanted) != wanted;
  if (hides || (of_new_files & kWriteByOthers) != fs::perms::none)
    found.push_back(
        fmt::format("with your umask of {:03o}, they {} the files of later sweeps; use 'umask {}'", mask,
                    hides ? "cannot read" : "can change", readers == Readers::kGroup ? "027" : "022"));
  return found;
}

}  // namespace

void check_readable(const fs::path& store) {
  if (::access((store / "sweeps").c_str(), R_OK | X_OK) != 0 && errno == EACCES)
    throw Failure(
        fmt::format("you may not read the store {}; its owner can open it with 'trawl share', or name "
                    "another with --store",
                    store.string()));
}

void create_private_store(const fs::path& store) {
  if (::access((store / "sweeps").c_str(), W_OK) != 0 && (errno == EACCES || errno == EROFS))
    throw BadInput(
        fmt::format("trawl: you may not write to the store {}; name another with --store", store.string()));
  fs::create_directories(store.parent_path());
  if (make_private_folder(store)) write_file(store / ".gitignore", "*\n");
  for (const std::string& name : kStoreFolders) make_private_folder(store / name);
}

fs::perms database_permissions(const fs::path& store) {
  return fs::perms::owner_read | fs::perms::owner_write |
         (fs::status(store / "sweeps").permissions() & (fs::perms::group_read | fs::perms::others_read));
}

Strings share_store(const fs::path& store, Readers readers, const std::optional<std::string>& group) {
  const Grant grant{permissions_for(readers), group ? std::optional(group_id(*group)) : std::nullopt};
  for (const std::string& name : kStoreFolders) grant.apply_to_all(store / name);
  for (const char* name : {kDatabaseFile, ".gitignore"}) grant.apply_to(store / name);
  if (holds_only_the_store(store)) grant.apply_to(store);
  return readers == Readers::kNobody ? Strings{} : obstacles(store, readers);
}

}  // namespace trawl::store
