// Lists the code and configuration that a trial reads, for the sweep's snapshot
// (common/records/code_snapshot.h).
#pragma once

#include "common/records/code_snapshot.h"
#include "worker/runner/protection/view.h"

namespace trawl::protection {

class CodeList {
 public:
  CodeList(const Policy& policy, Hints& hints);

  void note_read(const View& view, const Entry& entry, bool is_executed = false);
  // The name under which a file was read, if a symbolic link on the way could come to lead elsewhere.
  void note_link(const std::string& name, const Entry& entry);
  // What a trial makes is not the user's code.
  void note_created(const Entry& entry) { listed_.insert(entry.path); }

 private:
  bool is_users_code(const std::string& path, FileKind kind) const;
  void add(const std::optional<FileVersion>& file);

  const Policy& policy_;
  Hints& hints_;
  std::optional<File> list_;
  std::set<std::string> listed_;
  int configuration_files_ = 0;
};

}  // namespace trawl::protection
