#include "worker/runner/staging.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/paths.h"
#include "common/placeholders.h"
#include "common/protocol.h"
#include "worker/runner/process_tree.h"

namespace trawl::runner {
namespace {

class Stager {
 public:
  Stager(const fs::path& folder, const File& log, const std::function<bool()>& keep_going)
      : folder_(folder), log_(log), keep_going_(keep_going) {}

  void bring(const fs::path& source) const {
    // A data set is often read-only, and the copy has to be removed.
    if (!is_archive(source)) return run({{"cp", "-RL", "--no-preserve=mode", source / ".", folder_}});
    const TemporaryFolder unpacked(folder_);
    unpack(source, unpacked.path());
    // ImageNet's training set is a tar of tars, one for each class.
    for (const fs::path& member : std::vector<fs::path>(fs::directory_iterator(unpacked.path()), {})) {
      if (member.extension() == ".tar" && fs::is_regular_file(fs::symlink_status(member))) {
        const TemporaryFolder inner(folder_);
        unpack(member, inner.path());
        fs::remove(member);
        merge(inner.path(), folder_ / member.stem());
      }
    }
    merge(unpacked.path(), folder_);
  }

  void run(const Command& command) const {
    const std::int64_t log_begin = log_.size();
    Child child(command, log_, log_);
    std::optional<ExitStatus> status;
    while (!(status = child.wait_for(0.2)) && keep_going_()) {
    }
    kill_descendants();
    if (!status) throw Failure("the job's time ran out; raise workload.stage_time and resources.time");
    if (status->succeeded()) return;
    const Strings said = lines_of(log_.read(std::max(log_begin, log_.size() - 500)));
    throw Failure(
        fmt::format("{} {}{}", command.arguments[0], status->describe(), said.empty() ? "" : ": " + said[0]));
  }

 private:
  // Always into an empty folder: both programs refuse to write outside it, but would follow a link that an
  // earlier archive had left there.
  void unpack(const fs::path& archive, const fs::path& into) const {
    run({lower_case(archive.extension().string()) == ".zip"
             ? Strings{"unzip", "-q", archive, "-d", into}
             : Strings{"tar", "-xf", archive, "--no-same-owner", "-C", into}});
  }

  static void merge(const fs::path& from, const fs::path& to) {
    fs::permissions(from, fs::perms::owner_all, fs::perm_options::add);
    if (fs::is_symlink(to)) throw Failure(fmt::format("two archives both hold {}", to.filename().string()));
    fs::create_directories(to);
    for (const fs::path& member : std::vector<fs::path>(fs::directory_iterator(from), {})) {
      if (fs::is_directory(fs::symlink_status(member))) {
        merge(member, to / member.filename());
      } else {
        fs::rename(member, to / member.filename());
      }
    }
  }

  const fs::path& folder_;
  const File& log_;
  const std::function<bool()>& keep_going_;
};

}  // namespace

StagedData::StagedData(const Batch& batch, const File& log, const std::function<bool()>& keep_going) {
  try {
    const fs::path disk =
        batch.local_disk.empty() ? fs::temp_directory_path() : TypedPath(batch.local_disk).expand();
    const fs::path& data = folder_.emplace(disk).path();
    const Stager stager(data, log, keep_going);
    for (const auto& source : batch.staging.sources) stager.bring(source);
    if (batch.staging.prepare.empty()) return;
    Command prepare{.folder = batch.cwd};
    for (const auto& word : batch.staging.prepare)
      prepare.arguments.push_back(fill_placeholders(word, {{kDataPlaceholder, data.string()}}));
    prepare.environment[protocol::kDataDirVariable] = data;
    stager.run(prepare);
  } catch (const std::exception& error) {
    fault_ = fmt::format("its data could not be staged: {}", error.what());
    folder_.reset();
  }
}

}  // namespace trawl::runner
