#include "worker/runner/staging/staged_data.h"

#include <fmt/format.h>

#include "common/os/clock.h"
#include "worker/runner/process/signals.h"
#include "worker/runner/ranks/node_setup.h"
#include "worker/runner/staging/staging.h"

namespace trawl::runner {
namespace {

constexpr double kRemovalPatience = 600;

}  // namespace

StagedData::StagedData(const WorkItem& work, std::optional<RankLayout> nodes, File& log,
                       const std::function<bool()>& keep_going)
    : nodes_(std::move(nodes)),
      setup_{.staging = work.staging,
             .local_disk = work.local_disk,
             .folder_name = "trawl-" + random_name(10),
             .cwd = work.cwd},
      log_(log) {
  try {
    if (nodes_) {
      folders_ = run_on_every_node(
          *nodes_, [&](int) { return setup_; }, log, keep_going);
    } else {
      folders_ = {own_folder_.emplace(local_disk_at(work.local_disk)).path()};
      stage_into(folders_[0], work.staging, work.cwd, log, keep_going);
    }
  } catch (const std::exception& error) {
    error_ = fmt::format("its data could not be staged: {}", error.what());
    own_folder_.reset();
  }
}

StagedData::~StagedData() {
  // A job that is being ended gets no further step.
  if (!nodes_ || termination_requested()) return;
  setup_.removes_folder = true;
  const double deadline = steady_time() + kRemovalPatience;
  try {
    run_on_every_node(
        *nodes_, [&](int) { return setup_; }, log_,
        [&] { return !termination_requested() && steady_time() < deadline; });
  } catch (const std::exception& error) {
    std::fprintf(stderr, "trawl-runner: the staged data was not removed: %s\n", error.what());
  }
}

}  // namespace trawl::runner
