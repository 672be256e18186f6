// Lists the code and configuration that a trial reads, for the sweep's snapshot (common/code_snapshot.h).
#pragma once

#include "worker/runner/protection/view.h"

namespace trawl::protection {

class CodeList {
 public:
  CodeList(const Policy& policy, Hints& hints);

  void note_read(const View& view, const Entry& entry, bool is_executed = false);

 private:
  bool is_users_code(const std::string& path, FileKind kind) const;
  void add(const View& view, const std::string& path);

  const Policy& policy_;
  Hints& hints_;
  std::optional<File> list_;
  std::set<std::string> listed_;
  int configuration_files_ = 0;
};

}  // namespace trawl::protection
