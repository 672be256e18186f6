// The right to control a sweep, without file locks.
//
// Leases are numbered files, each made with link(2); the highest is the one in force. Its holder touches it
// to show that it is alive. A holder that stalls is replaced, and learns of it at its next check.
#pragma once

#include "common/error.h"
#include "common/os/files.h"
#include "common/os/processes.h"

namespace trawl::control {

struct LeaseLost : Failure {
  LeaseLost() : Failure("another controller has taken over the sweep") {}
};

class Lease {
 public:
  // Nothing if a live controller holds it.
  static std::optional<Lease> acquire(const fs::path& folder);
  // The live holder, if there is one.
  static std::optional<ProcessIdentity> holder(const fs::path& folder);

  int number() const { return number_; }
  // True if the previous holder let go by itself, and so will never write again.
  bool follows_release() const { return follows_release_; }

  // Throws LeaseLost if there is a later one.
  void renew() const;
  // The holder must have nothing half written.
  void release() const;
  // Frees it at once too, but the successor seals the journals.
  void abandon() const;

 private:
  Lease(fs::path folder, int number, bool follows_release)
      : folder_(std::move(folder)), number_(number), follows_release_(follows_release) {}

  fs::path folder_;
  int number_;
  bool follows_release_;
};

}  // namespace trawl::control
