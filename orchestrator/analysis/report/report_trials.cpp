#include "orchestrator/analysis/report/report_trials.h"

#include <fmt/format.h>

#include <set>

#include "common/trial/flags.h"
#include "orchestrator/analysis/results/catalogue.h"
#include "orchestrator/plan/repeats.h"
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
    for (const MeasurementInfo& known : known_measurements()) {
      if (!known.title.empty() || known.name.starts_with("ci_")) figures_.push_back(known.name);
    }
    for (const spec::Stage& stage : sweep.stages) {
      fold_repeats_of(stage);
      if (!is_one_of(stage.objective.metric, figures_)) figures_.push_back(stage.objective.metric);
      for (const std::string& name : stage.space.names()) swept_.insert(name);
    }
  }

  bool has_room() const { return row_bytes_ < kRoomForRows; }

  void add(const std::string& id) {
    if (!taken_.insert(id).second) return;
    const store::Trial trial = store::find_trial(database_, id).value_or(store::Trial{});
    if (const auto standing_for = representatives_.find(id); standing_for != representatives_.end())
      add(standing_for->second);
    if (const auto one = all_folded_.find(id); one != all_folded_.end())
      row_bytes_ += size_in_page(folded_[short_id(id)] = one->second);
    Json figures = trial.measurements;
    write_field(figures, "", trial.rate);
    write_field(figures, "wait_s", trial.wait_s);
    Json row = {short_id(id), trial.number, labels_of(trial)};
    for (const std::string& name : figures_) row.push_back(page_figure(figures[name]));
    row_bytes_ += size_in_page(row);
    rows_.push_back(std::move(row));
    note_facts(trial);
    if (detail_bytes_ < kRoomForDetails && trial.ended)
      detail_bytes_ += size_in_page(details_[short_id(id)] = details_of(trial));
  }

  Json packed() const {
    Json provenance = Json::array();
    for (const auto& [place, facts] : facts_)
      provenance.push_back({{"cluster", place.first}, {"gpu", place.second}, {"facts", facts}});
    return {{"labels", labels_}, {"figures", figures_}, {"rows", rows_},
            {"folded", folded_}, {"details", details_}, {"provenance", provenance}};
  }

 private:
  void fold_repeats_of(const spec::Stage& stage) {
    for (const spec::Cluster& cluster : sweep_.clusters) {
      const auto trials = store::load_outcomes(database_, {sweep_.id, cluster.site.name},
                                               static_cast<int>(&stage - sweep_.stages.data()));
      for (const plan::Configuration& one : plan::fold_repeats(trials, stage.objective)) {
        if (one.trials.size() == 1 && !one.is_ruled_out) continue;
        for (const auto& id : one.trials) {
          if (id != one.id) representatives_[id] = one.id;
        }
        const auto interval = interval_of(one.rate);
        all_folded_[one.id] = {one.repeats,
                               page_figure(json_or_null(value_of(one.rate))),
                               interval ? page_figure(interval->low) : Json(),
                               interval ? page_figure(interval->high) : Json(),
                               page_figure(one.mean_figure),
                               one.is_ruled_out};
      }
    }
  }

  // Variables that no stage sweeps are left out, since the page is made to be passed on.
  Settings settings_of(const store::Trial& trial) const {
    if (trial.blank) return Settings::object();
    Settings settings = trial.swept;
    const Settings variables = with_prefix(trial.env, kEnvPrefix);
    for (const auto& [name, value] : variables.items()) {
      if (swept_.contains(name)) settings.emplace(name, value);
    }
    settings.update(trial.params);
    settings.update(with_prefix(trial.resources, kResourcePrefix));
    settings.erase(kTime);
    return settings;
  }

  Json labels_of(const store::Trial& trial) {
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
    const Json row = trial;
    for (const char* name : {"cluster", "stage", "gpu", "state", "cause", "job_id", "cache"})
      label(name, row[name]);
    if (representatives_.contains(trial.id)) label("is_repeat", true);
    if (trial.state == TrialState::kRunning || (trial.ran && !trial.has_flag(trial_flag::kNotRun)))
      label("has_log", true);
    Strings flags = trial.flags;
    if (trial.reused_from) flags.emplace_back("reused");
    if (!flags.empty()) label("flags", join(flags));
    // The mark keeps a parameter apart from a column of the same name.
    const Settings settings = settings_of(trial);
    for (const auto& [name, value] : settings.items()) label("=" + name, value);
    return indexes;
  }

  Json details_of(const store::Trial& trial) const {
    Json params = Json::object(), measurements = Json::object(), usage = Json::object();
    const Json as_run = trial.params_as_run();
    for (const auto& [name, value] : as_run.items()) params[name] = page_value(value, kLongestLabel);
    for (const auto& [name, value] : trial.measurements) measurements[name] = page_figure(value);
    const store::Rows points = store::list_usage_points(database_, trial.id);
    for (const Json& point : points) {
      for (const auto& [name, value] : point.items()) usage[name].push_back(page_figure(value));
    }
    for (auto series = usage.begin(); series != usage.end();)
      series = std::ranges::all_of(*series, &Json::is_null) ? usage.erase(series) : std::next(series);
    return {{"params", params},
            {"measurements", measurements},
            {"usage", usage},
            {"ranks", store::list_slowest_ranks(database_, trial.id, kMostRanksOfATrial)},
            {"collectives", store::list_collective_totals(database_, trial.id)},
            {"cause", page_value(json_or_null(trial.cause), kLongestDetail)}};
  }

  void note_facts(const store::Trial& trial) {
    if (!trial.provenance.is_object()) return;
    Json& facts = facts_.try_emplace({trial.cluster, trial.gpu}, Json::object()).first->second;
    for (const auto& [name, value] : trial.provenance.items()) {
      if (value.empty() || fact_bytes_ > kRoomForFacts) continue;
      const Json shown = page_value(value, kLongestDetail);
      Json& values = facts[name];
      if (values.size() > kMostValuesOfAFact || is_one_of(shown, values)) continue;
      values.push_back(values.size() == kMostValuesOfAFact ? Json("…") : shown);
      fact_bytes_ += name.size() + size_in_page(shown);
    }
  }

  const store::Database& database_;
  const spec::Sweep& sweep_;
  Strings figures_;
  std::set<std::string> swept_;
  std::set<std::string> taken_;
  // By the other repeats of its configuration.
  std::map<std::string, std::string> representatives_;
  std::map<std::string, Json> all_folded_;
  Json folded_ = Json::object();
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
