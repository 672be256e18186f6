#include "common/records/code_version.h"

#include "common/os/subprocess.h"

namespace trawl {
namespace {

constexpr double kGitTimeLimit = 20;

}  // namespace

Json describe_code(const fs::path& folder) {
  Json code = {{"git_commit", nullptr}, {"git_dirty", nullptr}};
  // Untracked files are left out, since listing them would walk any data set that lies in the repository.
  const CommandResult status =
      run_command({.arguments = {"git", "--no-optional-locks", "status", "--porcelain=v2", "--branch",
                                 "--untracked-files=no"},
                   .folder = folder},
                  kGitTimeLimit);
  if (!status.succeeded()) return code;
  const std::string label = "# branch.oid ";
  code["git_dirty"] = false;
  for (const auto& line : lines_of(status.output)) {
    if (line.starts_with(label) && !line.ends_with("(initial)"))
      code["git_commit"] = line.substr(label.size());
    if (!line.starts_with('#')) code["git_dirty"] = true;
  }
  return code;
}

}  // namespace trawl
