// Lets trials start from the files that an earlier command left, such as a job script's set-up.
//
// That the set-up is over is known only once the training has taken a step. By then the training has written
// files too, so each change is logged with its time, and the later ones are undone.
#pragma once

#include "worker/runner/protection/view.h"

namespace trawl::protection {

class UndoLog {
 public:
  UndoLog(const Changes& changes, const Policy& policy);

  // Under the lock of the changes, before the entry is made, changed or removed.
  void remember(const Entry& entry, bool is_writable);
  // The training may begin here, so what was remembered so far has to be remembered afresh.
  void note_new_program() { remembered_.clear(); }

 private:
  const Changes& changes_;
  const Policy& policy_;
  // What the user lists as writable stays written, also inside a folder of the job's.
  Strings never_undone_;
  File log_;
  // With all that is below them.
  std::set<std::string, std::less<>> remembered_;
};

// For the first tracer of a command on a node: does what the policy says of earlier commands' changes.
void take_over_kept_changes(const Policy& policy, Changes& changes);

}  // namespace trawl::protection
