#include "orchestrator/analysis/report/report_trials.h"

#include <fmt/format.h>

#include <set>

#include "orchestrator/store/report_queries.h"

namespace trawl::analysis {
namespace {

// With Chart.js and the rest, these keep a page under 5 MB.
constexpr int kMostPackedTrials = 20'000;
constexpr std::size_t kRoomForRows = 3'000'000;
constexpr std::size_t kRoomForDetails = 900'000;
constexpr std::size_t kRoomForFacts = 150'000;
constexpr std::size_t kLongestLabel = 200;
constexpr std::size_t kLongestDetail = 2'000;
constexpr std::size_t kMostValuesOfAFact = 8;
constexpr int kMostRanksOfATrial = 32;

const Strings kResultFigures = {kRateMetric, "ci_low", "ci_high", "wait_s"};
const Strings kMeasuredFigures = {"step_s",         "cpu_cores",   "ram_peak",     "gpu_utilization",
                                  kGpuMemoryMetric, "gpu_power_w", "tokens_per_s", "bus_bytes_per_s"};

// Seventeen digits of noise would double the page. Six are kept, and all before the point.
Json page_figure(const Json& value) {
  if (!value.is_number_float()) return value;
  const double exact = value;
  const double rounded =
      std::abs(exact) < 1e6 ? to_number(fmt::format("{:.6g}", exact)).value_or(0) : std::round(exact);
  const bool is_whole = rounded == std::floor(rounded) && std::abs(rounded) < 1e15;
  return is_whole ? Json(static_cast<std::int64_t>(rounded)) : Json(rounded);
}

// A number, a truth value or text, which is cut to that many bytes.
Json page_value(const Json& value, std::size_t longest) {
  if (!value.is_string() && !value.is_structured()) return value;
  const std::string text = plain_text(value);
  return text.size() <= longest ? text : cut_to(text, longest) + "…";
}

// In the page, each '<' takes six bytes.
std::size_t size_in_page(const Json& value) {
  const std::string text = dump(value);
  return text.size() + 1 + 5 * std::ranges::count(text, '<');
}

class TrialPacker {
 public:
  TrialPacker(const store::Database& database, const spec::Sweep& sweep)
      : database_(database), sweep_(sweep) {
    for (const spec::Stage& stage : sweep.stages) {
      if (!is_one_of(stage.objective.metric, figures_)) figures_.push_back(stage.objective.metric);
      for (const std::string& name : stage.space.names()) swept_.insert(name);
    }
  }

  bool has_room() const { return row_bytes_ < kRoomForRows; }

  void add(const std::string& id) {
    if (!taken_.insert(id).second) return;
    const store::Row trial = store::find_result(database_, id);
    const std::string short_id = id.substr(sweep_.id.size() + 1);
    Json row = {short_id, trial["number"], labels_of(trial)};
    for (const std::string& name : figures_) {
      row.push_back(page_figure(is_one_of(name, kResultFigures) ? trial[name]
                                                                : trial["measurements"].value(name, Json())));
    }
    row_bytes_ += size_in_page(row);
    rows_.push_back(std::move(row));
    note_facts(trial);
    if (detail_bytes_ < kRoomForDetails && !trial["ended"].is_null())
      detail_bytes_ += size_in_page(details_[short_id] = details_of(trial));
  }

  Json packed() const {
    Json provenance = Json::array();
    for (const auto& [place, facts] : facts_)
      provenance.push_back({{"cluster", place.first}, {"gpu", place.second}, {"facts", facts}});
    return {{"labels", labels_},
            {"figures", figures_},
            {"rows", rows_},
            {"details", details_},
            {"provenance", provenance}};
  }

 private:
  // Variables that no stage sweeps are left out, since the page is made to be passed on.
  Settings settings_of(const store::Row& trial) const {
    if (trial["blank"] == 1) return Settings::object();
    Settings settings = trial["swept"].is_object() ? trial["swept"] : Settings::object();
    const Settings variables = with_prefix(trial["env"], kEnvPrefix);
    for (const auto& [name, value] : variables.items()) {
      if (swept_.contains(name)) settings.emplace(name, value);
    }
    settings.update(trial["planned_params"]);
    settings.update(with_prefix(trial["resources"], kResourcePrefix));
    settings.erase(kTime);
    return settings;
  }

  Json labels_of(const store::Row& trial) {
    Json indexes = Json::array();
    const auto label = [&](const std::string& name, const Json& value) {
      if (value.is_null()) return;
      Json pair = Json::array({name, page_value(value, kLongestLabel)});
      const auto [entry, is_new] = label_indexes_.emplace(dump(pair), labels_.size());
      if (is_new) {
        row_bytes_ += size_in_page(pair);
        labels_.push_back(std::move(pair));
      }
      indexes.push_back(entry->second);
    };
    for (const char* name : {"cluster", "stage", "gpu", "state", "cause", "job_id", "cache"})
      label(name, trial[name]);
    Strings flags = trial["flags"];
    if (!trial["reused_from"].is_null()) flags.emplace_back("reused");
    if (!flags.empty()) label("flags", join(flags));
    // The mark keeps a parameter apart from a column of the same name.
    const Settings settings = settings_of(trial);
    for (const auto& [name, value] : settings.items()) label("=" + name, value);
    return indexes;
  }

  Json details_of(const store::Row& trial) const {
    Json params = Json::object(), measurements = Json::object(), usage = Json::object();
    for (const auto& [name, value] : trial["params"].items()) params[name] = page_value(value, kLongestLabel);
    for (const auto& [name, value] : trial["measurements"].items()) measurements[name] = page_figure(value);
    const store::Rows points = store::list_usage_points(database_, trial["trial_id"]);
    for (const store::Row& point : points) {
      for (const auto& [name, value] : point.items()) usage[name].push_back(page_figure(value));
    }
    for (auto series = usage.begin(); series != usage.end();)
      series = std::ranges::all_of(*series, &Json::is_null) ? usage.erase(series) : std::next(series);
    return {{"params", params},
            {"measurements", measurements},
            {"usage", usage},
            {"ranks", store::list_slowest_ranks(database_, trial["trial_id"], kMostRanksOfATrial)},
            {"collectives", store::list_collective_totals(database_, trial["trial_id"])},
            {"cause", page_value(trial["cause"], kLongestDetail)}};
  }

  void note_facts(const store::Row& trial) {
    if (!trial["provenance"].is_object()) return;
    Json& facts = facts_.try_emplace({trial["cluster"], trial["gpu"]}, Json::object()).first->second;
    for (const auto& [name, value] : trial["provenance"].items()) {
      if (value.empty() || fact_bytes_ > kRoomForFacts) continue;
      const Json shown = page_value(value, kLongestDetail);
      Json& values = facts[name];
      if (values.size() > kMostValuesOfAFact || is_one_of(shown, values)) continue;
      values.push_back(values.size() == kMostValuesOfAFact ? Json("…") : shown);
      fact_bytes_ += name.size() + size_in_page(shown);
    }
  }

  static Strings usual_figures() {
    Strings names = kResultFigures;
    names.insert(names.end(), kMeasuredFigures.begin(), kMeasuredFigures.end());
    return names;
  }

  const store::Database& database_;
  const spec::Sweep& sweep_;
  Strings figures_ = usual_figures();
  std::set<std::string> swept_;
  std::set<std::string> taken_;
  std::map<std::string, std::size_t> label_indexes_;
  std::map<std::pair<std::string, std::string>, Json> facts_;
  Json labels_ = Json::array();
  Json rows_ = Json::array();
  Json details_ = Json::object();
  std::size_t row_bytes_ = 0;
  std::size_t detail_bytes_ = 0;
  std::size_t fact_bytes_ = 0;
};

}  // namespace

Json pack_trials(const store::Database& database, const spec::Sweep& sweep, const Strings& featured) {
  TrialPacker packer(database, sweep);
  for (const std::string& id : featured) packer.add(id);
  for (const std::string& id : store::list_trials_by_interest(database, sweep.id, kMostPackedTrials)) {
    if (packer.has_room()) packer.add(id);
  }
  return packer.packed();
}

}  // namespace trawl::analysis
