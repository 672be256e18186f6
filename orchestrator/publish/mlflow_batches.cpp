#include "orchestrator/publish/mlflow_batches.h"

#include "orchestrator/publish/names.h"
#include "orchestrator/publish/service.h"

namespace trawl::publish {
namespace {

constexpr std::size_t kLongestMlflowKey = 250;
constexpr std::size_t kLongestMlflowParam = 6000;
constexpr std::size_t kLongestMlflowTag = 5000;
constexpr std::size_t kMostItemsInBatch = 1000;
constexpr std::size_t kMostTextsInBatch = 100;
// The limit is a million, and this leaves room for what is around the items.
constexpr std::size_t kMostBytesInBatch = 900'000;

// MLflow takes a key for a relative path.
std::string mlflow_key(const std::string& name) {
  const auto is_plain = [](const std::string& part) { return plain_name(part, kLongestMlflowKey) == part; };
  return name.size() <= kLongestMlflowKey && std::ranges::all_of(split(name, '/'), is_plain)
             ? name
             : plain_name(name, kLongestMlflowKey);
}

void add_texts(Json& list, const Json& values, std::size_t most_bytes) {
  for (const auto& [name, value] : values.items())
    list.push_back({{"key", mlflow_key(name)}, {"value", cut_to(plain_text(value), most_bytes)}});
}

void add_points(Json& list, const Measurements& values, double time, std::int64_t step) {
  for (const auto& [name, value] : values) {
    list.push_back({{"key", mlflow_key(name)},
                    {"value", value},
                    {"timestamp", std::llround(time * 1000)},
                    {"step", step}});
  }
}

Json mlflow_tags(const Run& run) {
  Json tags = run.fields;
  tags.update(run.details);
  tags.erase("provenance");
  const Json provenance = run.details.value("provenance", Json::object());
  for (const auto& [name, fact] : provenance.items()) {
    if (!fact.empty()) tags["provenance." + name] = fact;
  }
  // These have columns of their own in MLflow's table.
  tags["mlflow.source.name"] = "trawl";
  if (tags.contains("provenance.git_commit"))
    tags["mlflow.source.git.commit"] = tags["provenance.git_commit"];
  return tags;
}

}  // namespace

Json mlflow_contents(const Run& run) {
  Json contents = {{"params", Json::array()}, {"metrics", Json::array()}, {"tags", Json::array()}};
  add_texts(contents["params"], run.settings, kLongestMlflowParam);
  add_points(contents["metrics"], run.figures, run.ended, 0);
  std::int64_t step = 0;
  for (const Reading& reading : run.readings)
    add_points(contents["metrics"], reading.values, run.started + reading.seconds, step++);
  add_texts(contents["tags"], mlflow_tags(run), kLongestMlflowTag);
  add_texts(contents["tags"], {{kDigestTag, run.digest()}}, kLongestMlflowTag);
  return contents;
}

// A metric's points are sent in the order of their steps, so its latest says how far they got.
void drop_what_is_held(Json& contents, const Json& held) {
  const auto step_of = [](const Json& item) { return to_number(text_of(item, "/step")).value_or(0); };
  for (const char* kind : {"params", "metrics"}) {
    std::map<std::string, double> reached;
    for (const Json& item : held.value(kind, Json::array())) reached[item.at("key")] = step_of(item);
    Json missing = Json::array();
    for (const Json& item : contents[kind]) {
      const auto found = reached.find(item.at("key"));
      if (found == reached.end() || step_of(item) > found->second) missing.push_back(item);
    }
    contents[kind] = missing;
  }
}

std::vector<Json> split_into_batches(const Json& contents) {
  std::vector<Json> batches;
  std::size_t items = 0, bytes = 0;
  for (const std::string kind : {"params", "metrics", "tags"}) {
    std::size_t of_kind = 0;
    for (const Json& item : contents.at(kind)) {
      const std::size_t size = dump(item).size();
      if (batches.empty() || items == kMostItemsInBatch || bytes + size > kMostBytesInBatch ||
          (kind != "metrics" && of_kind == kMostTextsInBatch)) {
        batches.emplace_back();
        items = bytes = of_kind = 0;
      }
      batches.back()[kind].push_back(item);
      ++items;
      ++of_kind;
      bytes += size;
    }
  }
  return batches;
}

}  // namespace trawl::publish
