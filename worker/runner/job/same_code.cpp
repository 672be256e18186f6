#include "worker/runner/job/same_code.h"

#include <fmt/format.h>

#include "common/records/runner_records.h"
#include "worker/runner/protection/hints.h"
#include "worker/runner/trial/trial.h"

namespace trawl::runner {
namespace {

constexpr int kMostRunsOnEditedCode = 3;

// All that is known of a trial that no tracer watches. A script need not have an ending.
std::vector<FileVersion> scripts_in_command(const TrialSetting& setting) {
  std::vector<FileVersion> scripts;
  for (const auto& word : setting.program.command) {
    if (protection::kind_of_file(word) != protection::FileKind::kCode && contains(word, ".")) continue;
    std::error_code not_a_path;
    const fs::path path = fs::canonical(fs::path(setting.work.cwd) / word, not_a_path);
    if (not_a_path || (fs::path(word).is_absolute() && !path.has_extension())) continue;
    if (const auto script = FileVersion::at(path)) scripts.push_back(*script);
  }
  return scripts;
}

}  // namespace

std::optional<TrialEnded> run_on_same_code(const TrialSetting& setting, Starter& starter,
                                           CodeSnapshot& snapshot) {
  if (setting.work.command.empty()) return run_trial(setting);
  const fs::path list = code_list_in(setting.scratch);
  std::string changed;
  for (int run = 1;; ++run) {
    fs::remove(list);
    const std::vector<FileVersion> scripts = scripts_in_command(setting);
    auto result = starter.run(setting);
    if (!result) return result;
    CodeRead read = read_code_list(list);
    // A tracer shows the trial the snapshot's copy of a script that has been edited.
    const std::vector<FileVersion> edited =
        fs::exists(list) ? snapshot.edited_files() : std::vector<FileVersion>{};
    std::ranges::copy_if(scripts, std::back_inserter(read.files), [&](const FileVersion& script) {
      return std::ranges::count(edited, script.path, &FileVersion::path) == 0;
    });

    // Code that has given no result is not kept, so that the user can mend it and retry.
    const bool has_result = result->state == TrialState::kDone || result->state == TrialState::kPruned;
    const auto conflict = has_result ? snapshot.add(read) : snapshot.find_conflict(read);
    if (!conflict) {
      if (result->state == TrialState::kFailed && !edited.empty()) {
        result->cause =
            fmt::format("{}; it ran {} as it was before your edit, so submit again to try the new code",
                        result->cause.value_or("it failed"), edited[0].path);
      }
      return result;
    }
    if (run == kMostRunsOnEditedCode || std::exchange(changed, *conflict) == *conflict) {
      return TrialEnded{
          {.state = TrialState::kFailed,
           .cause =
               fmt::format("your code changed during the sweep, and results from different code cannot be "
                           "compared. Undo the change to {} and use 'trawl retry', or submit the sweep again",
                           *conflict)}};
    }
    std::string note = fmt::format("trawl: {} has changed, so the trial starts again\n", *conflict);
    setting.log.write(note);
  }
}

}  // namespace trawl::runner
