// One project at Weights & Biases. The service publishes no contract, so these are the requests of its own
// client, with fewer fields.
#pragma once

#include "orchestrator/publish/service.h"

namespace trawl::publish {

class WandbApi {
 public:
  // What is not given is taken from where W&B's own client takes it. Throws BadInput.
  static WandbApi configure(const std::optional<std::string>& entity,
                            const std::optional<std::string>& project, const RetryPolicy& retries);

  // Asks for the key's default entity, if none was named.
  void settle_entity();
  std::string project_page() const;

  // Each with `id`, `name`, `config`, `summaryMetrics` and `historyLineCount`.
  void each_run(const Json& filters, const std::function<void(const Json&)>& visit);
  // Returns how many rows of history it has, or nothing if a run of that name was deleted.
  std::optional<std::int64_t> upsert_run(const Json& variables);
  void stream(const std::string& run, const Json& body);
  void delete_run(const std::string& id, const std::string& name);

  // Makes it unless there is one of that `name` or `description`. Returns its id.
  std::string ensure_report(const Json& variables);

 private:
  WandbApi(Service service, std::string entity, std::string project)
      : service_(std::move(service)), entity_(std::move(entity)), project_(std::move(project)) {}

  // Returns the reply's `data`.
  Json graphql(const std::string& query, const Json& variables, Request request = {});
  void each_node(const std::string& query, Json variables, const char* path,
                 const std::function<void(const Json&)>& visit);

  Service service_;
  std::string entity_;
  std::string project_;
};

}  // namespace trawl::publish
