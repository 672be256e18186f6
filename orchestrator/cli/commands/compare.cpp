#include <fmt/format.h>

#include "common/error.h"
#include "common/text/units.h"
#include "orchestrator/analysis/compare/comparison.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/tables/export_file.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/table_output.h"
#include "orchestrator/output/comparison_text.h"

namespace trawl::cli {
namespace {

struct ComparedSweep {
  Json description;
  analysis::RowSource trials;
  bool is_running = false;
  // What `trials` reads, unless it is a file.
  std::unique_ptr<StoredSweep> stored;
};

ComparedSweep compared_file(const std::string& file) {
  Json rows = analysis::read_export(file);
  Redactor redactor;
  redactor.learn(rows);
  rows = redactor.hide(std::move(rows));
  if (rows.empty()) throw BadInput(fmt::format("{}: it has no trials", file));
  if (std::ranges::any_of(rows, [&](const Json& row) { return row["sweep_id"] != rows[0]["sweep_id"]; }))
    throw BadInput(
        fmt::format("{}: it has trials of several sweeps; 'trawl import' it, then name one", file));
  Json description = {{"sweep", rows[0]["sweep"]}, {"sweep_id", rows[0]["sweep_id"]}, {"file", file}};
  return {description, analysis::rows_of(std::move(rows))};
}

// A name that could be either is a sweep's.
ComparedSweep open_compared(const Arguments& arguments, const std::optional<std::string>& name) {
  std::unique_ptr<StoredSweep> sweep;
  std::error_code unreadable;
  const bool is_file = name && fs::exists(*name, unreadable) && !fs::is_directory(*name, unreadable);
  const bool has_ending = name && lower_case(*name).ends_with(".json");
  if (is_file && (has_ending || contains(*name, "/"))) return compared_file(*name);
  try {
    sweep = std::make_unique<StoredSweep>(open_sweep(arguments, name));
  } catch (const BadInput&) {
    if (!is_file && !has_ending) throw;
    return compared_file(*name);
  }
  return {{{"sweep", sweep->spec.name}, {"sweep_id", sweep->spec.id}, {"file", nullptr}},
          analysis::trials_of(sweep->database, sweep->spec),
          sweep->status()["state"] == store::sweep_state::kRunning,
          std::move(sweep)};
}

int run_compare(const Arguments& arguments) {
  const std::string format = table_format(arguments, "text");
  const auto fail_below = arguments.parsed("fail-below", parse_share);
  const auto noise = arguments.parsed("noise", parse_share);
  const Strings& names = arguments.positional();
  const ComparedSweep before = open_compared(arguments, names[0]);
  const ComparedSweep after =
      open_compared(arguments, names.size() > 1 ? std::optional(names[1]) : std::nullopt);
  if (names.size() == 1 && before.stored && before.description == after.description)
    throw BadInput(
        fmt::format("trawl: '{}' is the latest sweep, so it would be compared with itself; name an "
                    "earlier one, such as '{}~1'",
                    names[0], before.stored->spec.name));

  analysis::Conditions conditions;
  if (arguments.has("where")) {
    const analysis::RowSource both = [&](const analysis::RowVisitor& visit) {
      before.trials(visit);
      after.trials(visit);
    };
    conditions =
        analysis::read_conditions(arguments.all("where"), analysis::Fields::of_trials(both), "--where");
  }
  Json comparison = analysis::compare_trials(analysis::filtered(before.trials, conditions),
                                             rows_where(after.trials, conditions), noise);
  const Json gate =
      fail_below ? analysis::judge_comparison(comparison["configurations"], *fail_below, after.is_running)
                 : Json();
  comparison.update({{"before", before.description}, {"after", after.description}, {"gate", gate}});
  write_output(arguments, [&](std::ostream& out) { output::write_comparison(comparison, format, out); });
  if (gate.is_null()) return kSuccess;
  fmt::print(stderr, "\n{}", output::describe_gate(gate));
  return gate["passed"] == true ? kSuccess : kFailure;
}

}  // namespace

CommandSpec compare_command() {
  return {
      "compare",
      "BEFORE [AFTER]",
      "show what changed between two sweeps, and whether it is beyond noise",
      "Pairs the configurations of two sweeps, and shows each one's change in rate with its interval,\n"
      "and what differs in provenance. Each is a sweep's name or id, or a file from 'trawl export\n"
      "--format json'. NAME~1 is the sweep of that name before the latest. AFTER is by default the\n"
      "latest sweep.",
      {{"fail-below", "SHARE",
        "exit 1 if a rate fell by more than this (5%) and beyond noise, if what worked no longer does, or if "
        "nothing could be compared"},
       {"noise", "SHARE",
        "how far sweeps differ by themselves; by default 3% on one node and 8% between nodes"},
       kWhereOption,
       {"format", "FORMAT", "text (the default), md, csv, json or latex"},
       kTableFileOption,
       kJsonFormatOption},
      run_compare};
}

}  // namespace trawl::cli
