#include "orchestrator/control/builtin_worker.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/paths.h"
#include "common/os/processes.h"
#include "common/text/units.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/site/job_template.h"

namespace trawl::control {
namespace {

constexpr std::size_t kQuotedLines = 25;

void unpack_sources(const fs::path& folder) {
  for (const auto& [name, text] : spec::embedded_files()) {
    const fs::path path = folder / name;
    // An untouched file is not compiled again.
    if (fs::exists(path) && read_file(path) == text) continue;
    fs::create_directories(path.parent_path());
    write_file(path, std::string(text));
  }
}

fs::path built_worker(const store::Store& store) {
  return store.folder() / "worker" / "bin" / "trawl-worker";
}

}  // namespace

fs::path build_worker(const store::Store& store, const spec::Site& site) {
  store.create();
  fs::path program = built_worker(store);
  const fs::path build = program.parent_path().parent_path();
  unpack_sources(build / "source");
  const std::string script = "exec 2>&1\n" + spec::checked_lines(site.setup);
  const CommandResult result = run_command(
      {{"bash", "-c", script + "exec bash source/templates/build-worker.sh"}, current_environment(), build},
      kHour);
  if (result.succeeded()) return program;
  Strings said = lines_of(result.output);
  said.erase(said.begin(), said.end() - static_cast<std::ptrdiff_t>(std::min(said.size(), kQuotedLines)));
  throw Failure(
      fmt::format("{}\nthe worker could not be built. The site's 'setup' lines must provide PyTorch, CMake, "
                  "a C++20 compiler, "
                  "libjpeg, zlib and nlohmann_json",
                  join(said, "\n")));
}

fs::path find_worker(const spec::Site& site, const store::Store& store) {
  const std::vector<fs::path> places =
      site.worker.empty() ? std::vector{built_worker(store), this_program().parent_path() / "trawl-worker"}
                          : std::vector{TypedPath(site.worker).expand()};
  for (const fs::path& place : places) {
    if (fs::exists(place)) return place;
  }
  throw Failure(
      fmt::format("the built-in workload needs trawl-worker on {}; build it with deploy/setup, or with "
                  "'trawl build-worker --cluster SITE'",
                  site.name));
}

}  // namespace trawl::control
