#include "worker/runner/process/preparation.h"

#include "worker/runner/process/process_tree.h"

namespace trawl::runner {

PreparationOutcome run_preparation(const Command& command, const File& log,
                                   const std::function<bool()>& keep_going) {
  constexpr std::int64_t kQuotedBytes = 500;
  const std::int64_t log_begin = log.size();
  Child child(command, log, log);
  std::optional<ExitStatus> status;
  while (!(status = child.wait_for(0.2)) && keep_going()) {
  }
  kill_descendants();
  return {status, lines_of(log.read(std::max(log_begin, log.size() - kQuotedBytes)))};
}

}  // namespace trawl::runner
