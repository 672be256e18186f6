#include "orchestrator/analysis/report/report.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/output_file.h"
#include "orchestrator/analysis/results/past_waits.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/work_options.h"
#include "orchestrator/output/report_page.h"

namespace trawl::cli {
namespace {

void check_report_path(const fs::path& path) {
  if (!path.has_filename() || fs::is_directory(path))
    throw BadInput(
        fmt::format("trawl: '{}' is not a file's name; give one, as in -o report.html", path.string()));
  if (path.has_parent_path() && !fs::is_directory(path.parent_path()))
    throw BadInput(
        fmt::format("trawl: there is no folder '{}' to write the report in", path.parent_path().string()));
}

int run_report(const Arguments& arguments) {
  const auto work = given_work(arguments);
  StoredSweep sweep = open_sweep(arguments, arguments.first());
  if (work) sweep.spec.work = *work;
  const std::string path = arguments.value("output").value_or(fmt::format("trawl-{}.html", sweep.spec.id));
  if (path != "-") check_report_path(path);
  const store::Waits waits = analysis::known_waits(sweep.database, sweep.folder.store());
  const std::string page =
      output::report_page(analysis::report_data(sweep.database, sweep.spec, sweep.status(), waits));
  if (path == "-") {
    fmt::print("{}", page);
  } else {
    write_output_file(path, [&](std::ostream& out) { out << page; });
    fmt::print(stderr, "Wrote {}\n", path);
  }
  if (!output::report_has_charts()) {
    fmt::print(stderr,
               "trawl: the page has tables but no charts, since this trawl was built without Chart.js; "
               "docs/internals/building.md says how to add it\n");
  }
  return kSuccess;
}

}  // namespace

CommandSpec report_command() {
  return {"report",
          "[SWEEP]",
          "write one page with the advice, charts and every trial",
          "Writes one HTML file that opens offline. An unfinished sweep is shown as it stands.",
          {{"output,o", "FILE", "write there instead of to trawl-ID.html; - is standard output"},
           kSamplesOption,
           kEpochsOption},
          run_report};
}

}  // namespace trawl::cli
