// What the tracer does with each system call that names a file.
#pragma once

#include "worker/runner/protection/call.h"
#include "worker/runner/protection/code_list.h"
#include "worker/runner/protection/fuse_daemons.h"
#include "worker/runner/protection/kept_changes.h"
#include "worker/runner/protection/listings.h"
#include "worker/runner/protection/outcome.h"
#include "worker/runner/protection/sockets.h"

namespace trawl::protection {

// PyTorch builds an extension under a file named "lock". If a trial were stopped then, the user's next run
// would wait for that file for ever.
class CacheLocks {
 public:
  CacheLocks() = default;
  CacheLocks(const CacheLocks&) = delete;
  CacheLocks& operator=(const CacheLocks&) = delete;
  ~CacheLocks();

  void note_created(const Entry& entry);
  void note_removed(const Entry& entry) { held_.erase(entry.path); }

 private:
  std::set<std::string> held_;
};

class FileCalls {
 public:
  // Throws Failure.
  FileCalls(const Policy& policy, Outcome& outcome);

  // Throws what errors.h lists.
  void handle(Call& call);
  FuseDaemons& fuse() { return fuse_; }

 private:
  class Handler;

  const Policy& policy_;
  Outcome& outcome_;
  Changes changes_;
  std::optional<UndoLog> undo_;
  CodeList code_;
  Listings listings_;
  SocketAddresses sockets_;
  Mounts mounts_;
  bool may_have_mounted_ = false;
  CacheLocks cache_locks_;
  FuseDaemons fuse_;
};

}  // namespace trawl::protection
