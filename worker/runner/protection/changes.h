// Where a trial's changes to files are kept, on the node's disk. The tracers of a node's ranks share them.
//
// A file that the trial has written has a copy, at its own path below one folder. A file or folder that it
// has removed or renamed is only noted, in a list of moves, so that renaming a large checkpoint costs
// nothing.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/os/files.h"
#include "common/text/text.h"
#include "worker/runner/protection/hints.h"

namespace trawl::protection {

// Paths here are absolute and without links, and the root is the empty text.
class Changes {
 public:
  // Throws Failure.
  explicit Changes(const fs::path& scratch);
  Changes(const Changes&) = delete;
  Changes& operator=(const Changes&) = delete;
  ~Changes();

  // Keeps other tracers from changing anything meanwhile.
  class Lock {
   public:
    explicit Lock(Changes& changes);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    int descriptor_;
  };

  // Takes in what other tracers have done.
  void catch_up();

  Hints& hints() const { return *hints_; }
  const fs::path& hints_file() const { return hints_file_.path(); }
  const std::string& copies() const { return copies_; }
  std::string copy_of(const std::string& path) const { return copies_ + path; }
  // A name on the same disk, under which to prepare a copy.
  std::string draft() const { return copies_ + ".draft"; }

  // The real file that stands at `path` now: empty for none, and nothing if `path` was never moved to or
  // from.
  std::optional<std::string> moved_to(const std::string& path) const;
  const std::map<std::string, std::string>& moves() const { return moves_; }
  // Forgets all but that much of the list of moves. No other tracer may be using it.
  void cut_moves(std::int64_t size);
  // The names in a folder for which moved_to() has an answer.
  Strings moved_names_in(const std::string& folder) const;
  bool has_moves_below(const std::string& folder) const;
  // Whether a real file has been moved to somewhere below it.
  bool has_moves_into(const std::string& folder) const;
  // The trial's name for a path that the kernel has given.
  std::string as_seen(const std::string& real) const;
  // Whether the trial itself added it to a library's cache.
  bool is_added(const std::string& path) const;

  void note_removed(const std::string& path) { note(kFileMoved, path, "", ""); }
  // `real` is the user's file or folder that goes from one to the other. With no `from`, it is a new hard
  // link.
  void note_moved(const std::string& from, const std::string& to, const std::string& real, bool is_folder) {
    note(is_folder ? kFolderMoved : kFileMoved, from, to, real);
  }
  void note_added(const std::string& path) { note(kAdded, "", path, ""); }

 private:
  static constexpr char kFileMoved = 'm', kFolderMoved = 'd', kAdded = 'a';

  void note(char kind, const std::string& from, const std::string& to, const std::string& real);
  void apply(char kind, const std::string& from, const std::string& to, const std::string& real);
  std::map<std::string, std::string> take_moves_below(const std::string& folder);

  const std::string copies_;
  File list_;
  File hints_file_;
  Hints* hints_ = nullptr;
  std::int64_t list_read_ = 0;
  std::map<std::string, std::string> moves_;
  // The real folders among the moves.
  std::set<std::string> moved_folders_;
  std::set<std::string, std::less<>> added_;
};

}  // namespace trawl::protection
