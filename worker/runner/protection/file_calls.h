// What the tracer does with each system call that names a file.
#pragma once

#include "worker/runner/protection/call.h"
#include "worker/runner/protection/code_list.h"
#include "worker/runner/protection/fuse_daemons.h"
#include "worker/runner/protection/listings.h"
#include "worker/runner/protection/outcome.h"
#include "worker/runner/protection/sockets.h"

namespace trawl::protection {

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
  CodeList code_;
  Listings listings_;
  SocketAddresses sockets_;
  bool has_container_ = false;
  FuseDaemons fuse_;
};

}  // namespace trawl::protection
