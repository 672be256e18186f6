#include <fmt/format.h>

#include "common/error.h"
#include "common/text/units.h"
#include "orchestrator/analysis/compare/comparison.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/table_output.h"
#include "orchestrator/importing/export_file.h"
#include "orchestrator/output/comparison_text.h"

namespace trawl::cli {
namespace {

struct ComparedSource {
  analysis::ComparedSweep description;
  analysis::TrialSource trials;
  bool is_running = false;
  // What `trials` reads, unless it is a file.
  std::unique_ptr<StoredSweep> stored;
};

ComparedSource compared_file(const std::string& file) {
  Json shown = importing::read_export(file);
  Redactor redactor;
  redactor.learn(shown);
  std::vector<store::Trial> rows = redactor.hide(std::move(shown));
  if (rows.empty()) throw BadInput(fmt::format("{}: it has no trials", file));
  if (std::ranges::any_of(rows, [&](const store::Trial& row) { return row.sweep_id != rows[0].sweep_id; }))
    throw BadInput(
        fmt::format("{}: it has trials of several sweeps; 'trawl import' it, then name one", file));
  const analysis::ComparedSweep description{rows[0].sweep, rows[0].sweep_id, file};
  return {description, analysis::source_of(std::move(rows))};
}

// A name that could be either is a sweep's.
ComparedSource open_compared(const Arguments& arguments, const std::optional<std::string>& name) {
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
  return {{sweep->spec.name, sweep->spec.id},
          analysis::trials_of(sweep->database, sweep->spec),
          sweep->status().is_running(),
          std::move(sweep)};
}

int run_compare(const Arguments& arguments) {
  const std::string format = table_format(arguments, "text");
  const auto fail_below = arguments.parsed("fail-below", parse_share);
  const auto noise = arguments.parsed("noise", parse_share);
  const Strings& names = arguments.positional();
  const ComparedSource before = open_compared(arguments, names[0]);
  const ComparedSource after =
      open_compared(arguments, names.size() > 1 ? std::optional(names[1]) : std::nullopt);
  if (names.size() == 1 && before.stored && before.description == after.description)
    throw BadInput(
        fmt::format("trawl: '{}' is the latest sweep, so it would be compared with itself; name an "
                    "earlier one, such as '{}~1'",
                    names[0], before.stored->spec.name));

  analysis::Conditions conditions;
  if (arguments.has("where")) {
    const analysis::TrialSource both = [&](const store::TrialVisitor& visit) {
      before.trials(visit);
      after.trials(visit);
    };
    conditions =
        analysis::read_conditions(arguments.all("where"), analysis::Fields::of_trials(both), "--where");
  }
  tell_of_unmet(analysis::rows_of(after.trials), conditions);
  analysis::Comparison comparison = analysis::compare_trials(
      analysis::filtered(before.trials, conditions), analysis::filtered(after.trials, conditions), noise);
  comparison.before = before.description;
  comparison.after = after.description;
  if (fail_below)
    comparison.gate = analysis::judge_comparison(comparison.configurations, *fail_below, after.is_running);
  write_output(arguments, [&](std::ostream& out) { output::write_comparison(comparison, format, out); });
  if (!comparison.gate) return kSuccess;
  fmt::print(stderr, "\n{}", output::describe_gate(*comparison.gate));
  return comparison.gate->passed ? kSuccess : kFailure;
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
