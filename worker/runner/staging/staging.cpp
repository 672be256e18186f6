#include "worker/runner/staging/staging.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/paths.h"
#include "common/protocol.h"
#include "common/text/placeholders.h"
#include "worker/runner/process/preparation.h"

namespace trawl::runner {
namespace {

class Stager {
 public:
  Stager(const fs::path& folder, const File& log, const std::function<bool()>& keep_going)
      : folder_(folder), log_(log), keep_going_(keep_going) {}

  void bring(const fs::path& source) const {
    // Always into an empty folder: these programs refuse to write outside it, but would follow a link that an
    // earlier archive had left there.
    const TemporaryFolder unpacked(folder_);
    if (!is_archive(source)) {
      // A data set is often read-only, and the copy has to be removed.
      run({{"cp", "-RL", "--no-preserve=mode", source / ".", unpacked.path()}});
      return merge(unpacked.path(), folder_);
    }
    unpack(source, unpacked.path());
    // ImageNet's training set is a tar of tars, one for each class.
    for (const fs::path& member : std::vector<fs::path>(fs::directory_iterator(unpacked.path()), {})) {
      if (member.extension() == ".tar" && member.stem() != ".." &&
          fs::is_regular_file(fs::symlink_status(member))) {
        const TemporaryFolder inner(folder_);
        unpack(member, inner.path());
        fs::remove(member);
        merge(inner.path(), folder_ / member.stem());
      }
    }
    merge(unpacked.path(), folder_);
  }

  void run(const Command& command) const {
    const auto [status, said] = run_preparation(command, log_, keep_going_);
    if (!status) throw Failure("the job's time ran out; raise workload.stage_time and resources.time");
    if (status->succeeded()) return;
    throw Failure(
        fmt::format("{} {}{}", command.arguments[0], status->describe(), said.empty() ? "" : ": " + said[0]));
  }

 private:
  void unpack(const fs::path& archive, const fs::path& into) const {
    run({lower_case(archive.extension().string()) == ".zip"
             ? Strings{"unzip", "-q", archive, "-d", into}
             : Strings{"tar", "-xf", archive, "--no-same-owner", "-C", into}});
  }

  static void merge(const fs::path& from, const fs::path& to) {
    fs::permissions(from, fs::perms::owner_all, fs::perm_options::add);
    if (fs::is_symlink(to))
      throw Failure(
          fmt::format("{} is a link in one source and a folder in another", to.filename().string()));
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

fs::path local_disk_at(const std::string& typed) {
  return typed.empty() ? fs::temp_directory_path() : TypedPath(typed).expand();
}

void stage_into(const fs::path& folder, const Staging& staging, const fs::path& cwd, const File& log,
                const std::function<bool()>& keep_going) {
  const Stager stager(folder, log, keep_going);
  for (const auto& source : staging.sources) stager.bring(source);
  if (staging.prepare.empty()) return;
  Command prepare{.folder = cwd};
  for (const auto& word : staging.prepare)
    prepare.arguments.push_back(fill_placeholders(word, {{kDataPlaceholder, folder.string()}}));
  prepare.environment[protocol::kDataDirVariable] = folder;
  stager.run(prepare);
}

}  // namespace trawl::runner
