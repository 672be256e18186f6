// The addresses of Unix sockets, which are files too. DataLoader's workers hand over their batches through
// one.
#pragma once

#include "common/os/files.h"
#include "worker/runner/protection/call.h"

namespace trawl::protection {

// For bind and connect.
class SocketAddresses {
 public:
  // Nothing for an address that is no file.
  static std::optional<std::string> path_in(const Call& call);
  void set_path(Call& call, const fs::path& path);

 private:
  // Kept open for a short name in /proc, since an address has room for only 107 bytes.
  std::map<fs::path, File> folders_;
};

}  // namespace trawl::protection
