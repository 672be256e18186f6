#include "orchestrator/control/builtin_worker.h"

#include <fmt/format.h>

#include <algorithm>
#include "common/builtin/workload.h"
#include "common/error.h"
#include "common/os/paths.h"
#include "common/os/processes.h"
#include "common/text/units.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/site/allocation.h"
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

std::optional<fs::path> existing_worker(const spec::Site& site, const store::Store& store) {
  const std::vector<fs::path> places =
      site.worker.empty() ? std::vector{built_worker(store), this_program().parent_path() / "trawl-worker"}
                          : std::vector{TypedPath(site.worker).expand()};
  const auto found = std::ranges::find_if(places, [](const fs::path& place) { return fs::exists(place); });
  return found == places.end() ? std::nullopt : std::optional(*found);
}

bool names_a_gpu(const spec::Sweep& sweep, const spec::Site& site) {
  return std::ranges::any_of(sweep.stages, [&](const spec::Stage& stage) {
    return std::ranges::any_of(spec::named_gpus(site, stage.gpus),
                               [](const auto& gpu) { return gpu != protocol::kNoGpu; });
  });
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
  if (const auto worker = existing_worker(site, store)) return *worker;
  throw Failure(
      fmt::format("the built-in workload needs trawl-worker on {}; build it with deploy/setup, or with "
                  "'trawl build-worker --cluster SITE'",
                  site.name));
}

void check_worker_suits_gpus(const spec::Sweep& sweep, const store::Store& store) {
  constexpr double kStartTimeLimit = 60;
  for (const spec::Cluster& cluster : sweep.clusters) {
    const spec::Site& site = cluster.site;
    if (!cluster.workload.is_builtin() || site.is_local() || site.is_remote() || !names_a_gpu(sweep, site))
      continue;
    const auto worker = existing_worker(site, store);
    if (!worker ||
        !contains(run_command({{*worker, "--version"}}, kStartTimeLimit).output, builtin::kWithoutGpus))
      continue;
    throw BadInput(
        fmt::format("trawl: the sweep asks {} for GPUs, but {} was built with a PyTorch that has no CUDA. "
                    "Activate one that has, and run 'trawl build-worker --cluster SITE'",
                    site.name, worker->string()));
  }
}

}  // namespace trawl::control
