// The version of each file of code or configuration that a sweep's trials have run
// (docs/guides/protection.md).
//
// Nobody knows those files at submission, so the first trial that reads one adds it. The user's own files are
// copied, and later trials run the copies. Installed packages and large files are only watched for changes.
#pragma once

#include <map>

#include "common/json.h"
#include "common/os/files.h"

namespace trawl {

struct FileVersion {
  std::string path;
  std::int64_t size = 0;
  // In nanoseconds since 1970.
  std::int64_t modified = 0;
  // The path leads through a symbolic link, to a file that is also listed under its own name.
  bool is_link = false;
  // These two are set once it is in a snapshot.
  std::string digest;
  bool is_copied = false;

  // Nothing if there is no such file.
  static std::optional<FileVersion> at(const std::string& path);

  fs::file_time_type time() const;
  bool has_size_and_time_of(const FileVersion& other) const {
    return size == other.size && modified == other.modified;
  }

  TRAWL_JSON(FileVersion, path, size, modified, is_link, digest, is_copied)
};

// Whether it is part of a Python installation or of one of its packages.
bool is_installed(std::string_view path);

// What one trial has read.
struct CodeRead {
  std::vector<FileVersion> files;
  // False if there was more, which could not be identified.
  bool is_complete = true;
};
// A trial's list has a line for each file. With nothing, the line says that the list is not complete.
std::string line_for_code_list(const std::optional<FileVersion>& file);
CodeRead read_code_list(const fs::path& list);

// Several jobs may add to it at once. Its functions throw Failure.
class CodeSnapshot {
 public:
  explicit CodeSnapshot(fs::path folder);

  fs::path copy_of(const FileVersion& file) const;
  // The copied files that are now different or gone.
  std::vector<FileVersion> edited_files() const;
  // In memory only: for code that has been copied from one folder to another.
  void relocate(const std::string& from, const std::string& to);
  // Whether it holds all that the sweep's trials ran, and none of that has changed.
  bool is_current() const;

  // These two return the path of a file that the trial read in another version than the snapshot's, or that
  // was edited while the trial ran. Nothing is added then.
  std::optional<std::string> find_conflict(const CodeRead& read);
  std::optional<std::string> add(const CodeRead& read);
  // For a sweep that reuses the results of another, whose snapshot is current.
  void add_all_of(const CodeSnapshot& other);

 private:
  void catch_up();
  bool keep(FileVersion& file) const;

  fs::path folder_;
  int parts_ = 0;
  bool is_complete_ = true;
  // By path.
  std::map<std::string, FileVersion> files_;
};

}  // namespace trawl
