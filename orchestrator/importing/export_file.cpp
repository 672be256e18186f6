#include "orchestrator/importing/export_file.h"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <fstream>

#include "common/error.h"
#include "common/records/stored_json.h"
#include "common/text/units.h"
#include "common/trial/settings.h"
#include "orchestrator/analysis/results/configurations.h"

namespace trawl::importing {
namespace {

constexpr std::int64_t kLargestExport = 256 * kMebibyte;
constexpr int kDeepestExport = 100;
constexpr int kLargestExportedCount = 40'000;
constexpr double kMostExportedCpus = 1e9;
constexpr const char* kHowToExport =
    "write one with 'trawl export --format json', without --columns or --pivot";

struct ExportedKind {
  const char* description;
  bool (*holds)(const Json&);
  // For a field that is missing or null. If this is null too, it is just not known.
  Json otherwise;
  Strings fields;
};

bool is_amount(const Json& value) { return value.is_number() && value >= 0 && value < 1e18; }

template <NamedEnum Enum>
bool is_name_of(const Json& value) {
  return enum_named<Enum>(plain_text(value)).has_value();
}

const std::vector<ExportedKind>& exported_kinds() {
  static const std::vector<ExportedKind> kinds = {
      {"text",
       [](const Json& value) { return value.is_string(); },
       nullptr,
       {"trial_id", "sweep", "sweep_id", "stage", "mode", "cluster", "gpu", "state", "cause", "job", "job_id",
        "cache", "reused_from", "imported_from", "builtin_model"}},
      {"a number that is not negative", is_amount, nullptr, {"samples_per_s", "wait_s", "ended"}},
      {"a count from 1",
       [](const Json& value) { return value.is_number() && value >= 1 && value < 1e9; },
       nullptr,
       {"repeat", "attempt"}},
      {"true or false", [](const Json& value) { return value.is_boolean(); }, false, {"baseline"}},
      {"an object",
       [](const Json& value) { return value.is_object(); },
       Json::object(),
       {"params", "resources"}},
      {"an object of text",
       [](const Json& value) { return value.is_object() && std::ranges::all_of(value, &Json::is_string); },
       Json::object(),
       {"env"}},
      {"a mode", is_name_of<Mode>, nullptr, {"mode"}},
      {"a trial's state", is_name_of<TrialState>, nullptr, {"state"}},
      {"cold, warm or mixed", is_name_of<CacheState>, nullptr, {"cache"}},
      {"an object",
       [](const Json& value) { return value.is_object(); },
       nullptr,
       {"provenance", "profile", "swept"}},
      {"an object of numbers",
       [](const Json& value) { return value.is_object() && std::ranges::all_of(value, &Json::is_number); },
       Json::object(),
       {"measurements"}},
      {"a list of text",
       [](const Json& value) { return value.is_array() && std::ranges::all_of(value, &Json::is_string); },
       Json::array(),
       {"flags"}},
      {"[low, high]",
       [](const Json& value) {
         return value.is_array() && value.size() == 2 && value[0].is_number() && is_amount(value[1]) &&
                value[0] <= value[1];
       },
       nullptr,
       {"ci95"}}};
  return kinds;
}

std::string read_export_text(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 16> buffer{}; stream.read(buffer.data(), buffer.size()).gcount() > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(stream.gcount()));
    if (std::ssize(text) > kLargestExport) {
      throw BadInput(
          fmt::format("it is above the limit of {}; import the store itself, or export less with --where",
                      format_bytes(kLargestExport)));
    }
  }
  if (!stream.eof()) throw BadInput(fmt::format("it cannot be read: {}", std::strerror(errno)));
  return text;
}

// Row by row, since the parser is slow to check the depth of a long array that it keeps.
std::vector<store::Trial> parse_export(const std::string& text) {
  std::vector<store::Trial> rows;
  std::map<std::string, std::size_t> positions;
  const auto take_row = [&](Json& parsed) {
    try {
      store::Trial row = checked_result(std::move(parsed));
      const auto [earlier, is_new] = positions.emplace(row.id, rows.size());
      if (is_new) {
        rows.push_back(std::move(row));
      } else if (Json(rows[earlier->second]) != Json(row)) {
        throw BadInput(fmt::format("trial {} has another row, which differs; keep one", earlier->first));
      }
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("row {}: {}", rows.size() + 1, error.what()));
    }
  };
  const auto watch = [&](int depth, Json::parse_event_t event, Json& parsed) {
    using Event = Json::parse_event_t;
    if (depth > kDeepestExport) throw BadInput(fmt::format("it is nested more than {} deep", kDeepestExport));
    const bool is_array_edge = event == Event::array_start || event == Event::array_end;
    const bool is_object_edge = event == Event::object_start || event == Event::object_end;
    if ((depth == 0 && !is_array_edge) || (depth == 1 && !is_object_edge))
      throw BadInput(fmt::format("it is not a list of trials; {}", kHowToExport));
    if (depth != 1 || event != Event::object_end) return true;
    take_row(parsed);
    return false;
  };
  try {
    std::ignore = Json::parse(text, watch);
  } catch (const Json::exception& error) {
    throw BadInput(fmt::format("it is not whole JSON ({:.200}); {}", cause_of(error), kHowToExport));
  }
  return rows;
}

}  // namespace

void check_resources(const Json& resources) {
  for (const auto& [name, value] : resources.items()) {
    if (!value.is_null() && !is_amount(value))
      throw BadInput(fmt::format("resource '{}' must be a number, not {:.60}", name, dump(value)));
  }
  const auto amount = [&](const char* name, double otherwise = 1) {
    read_field(resources, name, otherwise);
    return otherwise;
  };
  const double cpus = amount("cpus"), nodes = amount("nodes"), gpus = amount("gpus_per_node");
  const double ranks_per_node = amount("ranks_per_node", gpus);
  const auto [fewest, most] = std::minmax({cpus, nodes, ranks_per_node, amount("runs_per_gpu")});
  if (fewest < 1 || std::max(most, gpus) > kLargestExportedCount)
    throw BadInput(
        fmt::format("its counts of CPUs, nodes and ranks must be from 1 to {}", kLargestExportedCount));
  const double ranks = nodes * ranks_per_node;
  if (ranks * cpus > kMostExportedCpus || !is_amount(ranks * amount("mem")))
    throw BadInput("its ranks together have more CPUs or memory than any cluster");
}

store::Trial checked_result(Json row) {
  for (const char* name : {"trial_id", "stage", "mode", "cluster", "gpu", "state", "params"}) {
    if (row[name].is_null()) throw BadInput(fmt::format("it has no '{}'; {}", name, kHowToExport));
  }
  if (!row.contains("samples_per_s"))
    throw BadInput(fmt::format("it has no 'samples_per_s'; {}", kHowToExport));
  // Tools that guess types make a number of it.
  if (row["job_id"].is_number_integer()) row["job_id"] = dump(row["job_id"]);
  for (const ExportedKind& kind : exported_kinds()) {
    for (const auto& name : kind.fields) {
      Json& value = row[name];
      if (value.is_null()) {
        value = kind.otherwise;
      } else if (!kind.holds(value)) {
        throw BadInput(fmt::format("'{}' must be {}, not {:.60}", name, kind.description, dump(value)));
      }
    }
  }
  const Json resources = std::exchange(row["resources"], nullptr);
  check_resources(resources);
  store::Trial trial = row;
  check_resources(section(trial.swept, kResourcePrefix));
  trial.resources = resources_in(with_prefix(resources, kResourcePrefix), trial.gpu);
  if (trial.sweep_id.empty()) trial.sweep_id = sweep_of(trial.id).value_or(trial.id);
  if (trial.sweep.empty()) trial.sweep = trial.sweep_id;
  if (row["swept"].is_null()) trial.swept = analysis::settings_of(trial);
  return trial;
}

std::vector<store::Trial> read_export(const fs::path& file) {
  try {
    return parse_export(read_export_text(file));
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", file.string(), error.what()));
  }
}

}  // namespace trawl::importing
