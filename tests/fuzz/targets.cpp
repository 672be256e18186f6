#include "tests/fuzz/targets.h"

#include <cstdlib>
#include <set>

#include "common/error.h"
#include "orchestrator/cli/command.h"

namespace trawl::fuzz {
namespace {

// So that no input depends on, or reaches, the user's sites, stores and programs.
struct Sandbox {
  Sandbox() {
    fs::current_path(folder.path());
    ::clearenv();
    for (const char* name : {"HOME", "PATH", "TMPDIR"}) ::setenv(name, folder.path().c_str(), 1);
    ::setenv("TRAWL_STORE", (folder.path() / "store").c_str(), 1);
    if (std::freopen("/dev/null", "w", stdout) == nullptr) throw_system_error("open", "/dev/null");
  }

  void empty() const {
    for (const auto& entry : fs::directory_iterator(folder.path())) fs::remove_all(entry);
  }

  TemporaryFolder folder;
};

}  // namespace

bool Target::accepts(const std::string& input) const {
  static const Sandbox sandbox;
  sandbox.empty();
  try {
    parse(input);
    return true;
  } catch (const BadInput&) {
    return false;
  } catch (const Failure&) {
    return false;
  }
}

Strings Target::seeds() const {
  Strings all = borrowed_seeds == nullptr ? Strings{} : borrowed_seeds();
  std::ranges::move(source_files("tests/fuzz/inputs/" + name), std::back_inserter(all));
  return all;
}

Targets all_targets() {
  Targets all;
  for (const auto group :
       {spec_targets, scheduler_targets, job_script_targets, runner_targets, store_targets, data_targets})
    std::ranges::move(group(), std::back_inserter(all));
  return all;
}

Strings source_files(const fs::path& folder, std::string_view ending) {
  std::error_code absent;
  const std::set<fs::path> paths(fs::recursive_directory_iterator(TRAWL_SOURCE / folder, absent), {});
  Strings contents;
  for (const fs::path& path : paths) {
    if (fs::is_regular_file(path) && path.string().ends_with(ending)) contents.push_back(read_file(path));
  }
  return contents;
}

void run_trawl(const std::string& command, const Strings& words) {
  static const auto commands = cli::all_commands();
  const auto found = std::ranges::find(commands, command, &cli::CommandSpec::name);
  require(found != commands.end(), "there is a command " + command);
  cli::invoke(*found, words);
}

std::pair<std::string, std::string> halves_of(const std::string& input) {
  constexpr std::string_view kDivider = "\n===\n";
  const auto at = input.find(kDivider);
  return {input.substr(0, at), at == std::string::npos ? "" : input.substr(at + kDivider.size())};
}

}  // namespace trawl::fuzz
