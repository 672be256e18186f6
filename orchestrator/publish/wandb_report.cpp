// The shapes are those of wandb-workspaces, in reports/v2/internal.py. It writes out every default, and the
// web application may count on that, so they are written out here too.
#include "orchestrator/publish/wandb_report.h"

#include <fmt/format.h>

namespace trawl::publish {
namespace {

constexpr int kReportColumns = 24;
constexpr int kChartRows = 8;

Json text_block(const char* type, const std::string& text) {
  return {{"type", type}, {"children", Json::array({{{"text", text}}})}};
}

Json heading_block(const std::string& text) {
  Json block = text_block("heading", text);
  block["level"] = 2;
  return block;
}

Json config_key(const std::string& name) { return {{"section", "config"}, {"name", name}}; }

Json config_filter(const std::string& name, const char* comparison, const Json& value) {
  return {{"key", config_key(name)}, {"op", comparison}, {"value", value}, {"disabled", false}};
}

Json run_set(const std::string& id, const std::string& sweep, const Strings& stages) {
  const Json all_of = {
      {"op", "AND"},
      {"filters",
       {config_filter("sweep_id", "=", sweep), config_filter("state", "=", TrialState::kDone),
        config_filter("stage", "IN", stages)}}};
  const Json fastest_first = {{"key", {{"section", "summary"}, {"name", kRateMetric}}}, {"ascending", false}};
  Json set = Json::parse(R"({
    "name": "Trials", "enabled": true, "search": {"query": ""}, "expandedRowAddresses": [],
    "selections": {"root": 1, "bounds": [], "tree": []},
    "runFeed": {"version": 2, "columnVisible": {}, "columnPinned": {}, "columnWidths": {}, "columnOrder": [],
                "pageSize": 10, "onlyShowSelected": false}})");
  set.update({{"id", id},
              {"filters", {{"op", "OR"}, {"filters", Json::array({all_of})}}},
              {"grouping", {config_key("gpu.value"), config_key("cluster.value")}},
              {"sort", {{"keys", Json::array({fastest_first})}}}});
  return set;
}

// With no field to group by, its bars are the run set's groups.
Json bar_chart(const std::string& id, const std::string& title, const std::string& field, int x, int y,
               int width) {
  Json config = {{"chartTitle", title},
                 {"metrics", Json::array({kRateMetric})},
                 {"vertical", false},
                 {"groupAgg", "max"},
                 {"groupArea", "none"}};
  if (!field.empty()) config.update({{"groupBy", field + ".value"}, {"aggregate", true}});
  return {{"__id__", id},
          {"viewType", "Bar Chart"},
          {"config", config},
          {"layout", {{"x", x}, {"y", y}, {"w", width}, {"h", kChartRows}}}};
}

Json panel_section(const char* name, const char* type, const Json& panels) {
  Json section = Json::parse(R"({
    "isOpen": false, "sorted": 0,
    "flowConfig": {"snapToColumns": true, "columnsPerPage": 3, "rowsPerPage": 2, "gutterWidth": 16,
                   "boxWidth": 460, "boxHeight": 300},
    "localPanelSettings": {"smoothingWeight": 0, "smoothingType": "exponential", "smoothingActive": true,
                           "xAxis": "_step", "xAxisActive": false, "ignoreOutliers": false,
                           "useRunsTableGroupingInPanels": true}})");
  section.update({{"name", name}, {"type", type}, {"panels", panels}});
  return section;
}

Json throughput_grid(const std::string& sweep, const Strings& stages, std::size_t position) {
  const std::string id = digest_of(fmt::format("{} {}", sweep, position));
  constexpr int kHalf = kReportColumns / 2;
  const Json charts = {
      bar_chart(id + "a", "Best samples/s by GPU type and cluster", "", 0, 0, kReportColumns),
      bar_chart(id + "b", "Best samples/s by GPU type", "gpu", 0, kChartRows, kHalf),
      bar_chart(id + "c", "Best samples/s by cluster", "cluster", kHalf, kChartRows, kHalf)};
  Json metadata = Json::parse(R"({
    "name": "unused-name", "openViz": true, "openRunSet": 0, "hideRunSets": false, "customRunColors": {},
    "panels": {"views": {"0": {"name": "Panels", "defaults": [], "config": []}}, "tabs": ["0"]},
    "panelBankConfig": {
      "state": 0, "settings": {"autoOrganizePrefix": 2, "showEmptySections": false, "sortAlphabetically": false}}})");
  metadata["runSets"].push_back(run_set(id, sweep, stages));
  metadata["panelBankConfig"]["sections"].push_back(panel_section("Hidden Panels", "flow", Json::array()));
  metadata["panelBankSectionConfig"] = panel_section("Report Panels", "grid", charts);
  Json grid = text_block("panel-grid", "");
  grid["metadata"] = metadata;
  return grid;
}

}  // namespace

Json wandb_report(const spec::Sweep& sweep) {
  Json blocks =
      Json::array({text_block("paragraph", "Each bar is the fastest finished trial of its group.")});
  // One mode is never set against another, and a profiler slows what it watches.
  Strings training;
  for (const spec::Stage& stage : sweep.stages) {
    if (stage.mode == Mode::kTrain && stage.profile.is_null()) training.push_back(stage.name);
  }
  if (training.size() > 1) {
    blocks.push_back(heading_block("All training stages"));
    blocks.push_back(text_block("paragraph",
                                "A GPU type that was tuned further can look faster here. Each stage below "
                                "compares like with like."));
    blocks.push_back(throughput_grid(sweep.id, training, blocks.size()));
  }
  for (const spec::Stage& stage : sweep.stages) {
    blocks.push_back(heading_block(fmt::format("Stage {} ({})", stage.name, stage.mode)));
    blocks.push_back(throughput_grid(sweep.id, {stage.name}, blocks.size()));
  }
  blocks.push_back(text_block("paragraph", ""));
  return {{"version", 5},
          {"width", "readable"},
          {"blocks", blocks},
          {"panelSettings", Json::object()},
          {"authors", Json::array()},
          {"discussionThreads", Json::array()}};
}

}  // namespace trawl::publish
