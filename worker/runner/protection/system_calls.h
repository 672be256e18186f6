// The system calls that take a path, and the seccomp filters that are made from that list.
#pragma once

#include <fcntl.h>

#include "worker/runner/protection/call.h"

namespace trawl::protection {

enum class Action {
  kOpen,
  // openat2, whose flags are in memory.
  kOpenWithRules,
  kRead,
  kStat,
  // mkdir and mknod.
  kCreate,
  kCreateLink,
  kRemove,
  kRemoveFolder,
  kRename,
  kHardLink,
  kTruncate,
  kSetMode,
  // Owner, times and extended attributes.
  kSetAttributes,
  kList,
  kCurrentFolder,
  kExecute,
  kBind,
  kConnect,
  kMount,
  // After these, a path may mean something else to the process than to the tracer.
  kChangeRoot,
  kEnterContainer,
};

// With any of these, open can change a file.
inline constexpr int kWritingFlags = O_ACCMODE | O_CREAT | O_TRUNC;
inline constexpr int kNoArgument = -1;

// Positions among the call's arguments.
struct PathArgument {
  int path = kNoArgument;
  // Of the descriptor that a relative path starts from. With no path, the call is about that descriptor.
  int folder = kNoArgument;
};

struct SystemCall {
  long number = 0;
  Action action = Action::kRead;
  PathArgument first;
  int flags = kNoArgument;
  // Whether a symbolic link at the path's end is followed, unless the flags say otherwise.
  bool follows = true;
  PathArgument second;
};

// Null if the call is not traced.
const SystemCall* find_system_call(long number);

// The third argument of openat2, from openat2(2).
struct OpenHow {
  static constexpr int kArgument = 2;
  static constexpr std::uint64_t kResolveInRoot = 0x10;
  static OpenHow of(const Call& call);

  std::uint64_t flags = 0;
  std::uint64_t mode = 0;
  std::uint64_t rules = 0;
};

int flags_of(const Call& call, const SystemCall& kind);

// These two hold for this process and all that it starts, and are false if the kernel refuses them.
// Each listed call stops at the tracer, and fails if there is none.
bool send_file_calls_to_tracer();
// For use beside Landlock: what that does not cover fails, or for attributes, does nothing.
bool block_calls_that_landlock_misses(bool covers_truncation);

}  // namespace trawl::protection
