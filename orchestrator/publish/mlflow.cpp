#include "orchestrator/publish/mlflow.h"

#include <fmt/format.h>

#include <set>

#include "common/os/paths.h"
#include "common/os/subprocess.h"
#include "orchestrator/publish/mlflow_batches.h"
#include "orchestrator/publish/names.h"

namespace trawl::publish {
namespace {

const std::string kMlflowApi = "/api/2.0/mlflow/";
constexpr const char* kUsualExperiment = "trawl";
constexpr std::size_t kLongestExperimentName = 500;
constexpr std::size_t kLongestMlflowRunName = 250;
constexpr int kMlflowPageSize = 500;

// A run is made with these, and found by them. Their values are plain names, which cannot end a filter's
// quotes.
constexpr const char* kSweepTag = "trawl.sweep";
constexpr const char* kTrialTag = "trawl.trial";
constexpr const char* kResultTag = "trawl.result";

std::optional<http::Login> mlflow_login() {
  auto saved = read_ini_section(home_folder() / ".mlflow/credentials", "mlflow");
  const http::Login login{
      environment_variable("MLFLOW_TRACKING_USERNAME").value_or(saved["mlflow_tracking_username"]),
      environment_variable("MLFLOW_TRACKING_PASSWORD").value_or(saved["mlflow_tracking_password"])};
  return login.user.empty() || login.password.empty() ? std::nullopt : std::optional(login);
}

Service mlflow_service(const RetryPolicy& retries) {
  const auto uri = environment_variable("MLFLOW_TRACKING_URI");
  if (!uri)
    throw BadInput("trawl: set MLFLOW_TRACKING_URI to your server's address, such as http://localhost:5000");
  const Address address = parse_address(*uri, "MLFLOW_TRACKING_URI");
  const std::string insecure = lower_case(environment_variable("MLFLOW_TRACKING_INSECURE_TLS").value_or(""));
  Service service(
      address,
      {environment_variable("MLFLOW_TRACKING_SERVER_CERT_PATH"),
       environment_variable("MLFLOW_TRACKING_CLIENT_CERT_PATH"), insecure != "true" && insecure != "1"},
      retries, "check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD");
  const std::string token = trim(environment_variable("MLFLOW_TRACKING_TOKEN").value_or(""));
  if (token.find_first_of("\r\n") != std::string::npos)
    throw BadInput("trawl: MLFLOW_TRACKING_TOKEN has a line break in it");
  if (const auto login = address.login ? address.login : mlflow_login()) {
    service.use_login(*login);
  } else if (!token.empty()) {
    service.use_token(token);
  } else if (const auto saved = find_in_netrc(address.host)) {
    service.use_login(*saved);
  }
  if (const auto workspace = environment_variable("MLFLOW_WORKSPACE"))
    service.add_header("X-MLFLOW-WORKSPACE: " + trim(*workspace));
  return service;
}

const char* mlflow_status(Ending ending) {
  return ending == Ending::kMeasured ? "FINISHED" : ending == Ending::kFailed ? "FAILED" : "KILLED";
}

class Mlflow : public Tracker {
 public:
  Mlflow(Service service, const spec::Sweep& sweep, const std::optional<std::string>& experiment)
      : service_(std::move(service)), sweep_key_(plain_name(sweep.id)) {
    const auto named = experiment ? experiment : environment_variable("MLFLOW_EXPERIMENT_NAME");
    if (!named) experiment_id_ = environment_variable("MLFLOW_EXPERIMENT_ID").value_or("");
    experiment_name_ = named.value_or(kUsualExperiment);
    if (experiment_name_.empty() || experiment_name_.size() > kLongestExperimentName)
      throw BadInput(
          fmt::format("trawl: an experiment's name takes 1 to {} characters", kLongestExperimentName));
  }

  void open() override {
    const Json experiment = experiment_id_.empty() ? find_or_create_experiment()
                                                   : get("experiments/get?experiment_id=", experiment_id_);
    if (text_of(experiment, "/experiment/lifecycle_stage") == "deleted") {
      throw Failure(
          fmt::format("the experiment '{}' is deleted; restore it, or name another with --experiment",
                      service_.quote(text_of(experiment, "/experiment/name"))));
    }
    experiment_id_ = experiment.at("experiment").at("experiment_id");
    held_ = search(kSweepTag, sweep_key_);
  }

  Copies copies_of(const Run& run) override { return held_[run.key]; }

  void remove(const Copy& copy) override { post("runs/delete", {{"run_id", copy.handle}}); }

  void write(const Run& run, const Copy* begun) override {
    const std::string id = begun != nullptr ? begun->handle : create(run);
    const auto drop_held = [&](Json& contents) {
      drop_what_is_held(contents, get("runs/get?run_id=", id).at("run").value("data", Json::object()));
      return std::nullopt;
    };
    Json contents = mlflow_contents(run);
    if (begun != nullptr) drop_held(contents);
    for (Json& batch : split_into_batches(contents)) {
      batch["run_id"] = id;
      service_.send({kMlflowApi + "runs/log-batch", batch, drop_held});
    }
    post("runs/update", {{"run_id", id}, {"status", mlflow_status(run.ending)}, {"end_time", run.result}});
  }

  Links finish() override {
    // A server can be so slow that it makes a run after we have looked for it and asked again.
    for (const auto& [trial, kept] : created_after_retry_) {
      for (const Copy& copy : search_for_trial(trial)) {
        if (copy.handle != kept && copy.digest.empty()) remove(copy);
      }
    }
    return {fmt::format("{}/#/experiments/{}", service_.url(), http::percent_encoded(experiment_id_))};
  }

 private:
  Json get(const std::string& path, const std::string& value) {
    return service_.send({kMlflowApi + path + http::percent_encoded(value)});
  }

  Json post(const std::string& path, const Json& body) { return service_.send({kMlflowApi + path, body}); }

  Json find_or_create_experiment() {
    const auto find = [&] { return get("experiments/get-by-name?experiment_name=", experiment_name_); };
    try {
      return find();
    } catch (const HttpError& refusal) {
      if (refusal.code != "RESOURCE_DOES_NOT_EXIST") throw;
    }
    try {
      post("experiments/create", {{"name", experiment_name_}});
    } catch (const HttpError& refusal) {
      // Someone else was quicker, or the reply to an earlier try was lost.
      if (refusal.code != "RESOURCE_ALREADY_EXISTS") throw;
    }
    return find();
  }

  // By trial.
  std::map<std::string, Copies> search(const char* tag, const std::string& value) {
    Json query = {{"experiment_ids", Json::array({experiment_id_})},
                  {"filter", fmt::format("tags.`{}` = '{}'", tag, value)},
                  {"max_results", kMlflowPageSize}};
    std::map<std::string, Copies> found;
    std::set<std::string> seen;
    while (true) {
      const Json page = post("runs/search", query);
      for (const Json& run : part_of(page, "/runs")) {
        std::map<std::string, std::string> tags;
        for (const Json& one : part_of(run, "/data/tags"))
          tags[text_of(one, "/key")] = text_of(one, "/value");
        const std::string id = run.at("info").at("run_id");
        // Pages shift when runs are added meanwhile, and a run must not pass for its own duplicate.
        if (!seen.insert(id).second) continue;
        found[tags[kTrialTag]].push_back({id, std::llround(to_number(tags[kResultTag]).value_or(0)),
                                          text_of(run, "/info/status") == "RUNNING" ? "" : tags[kDigestTag]});
      }
      if (text_of(page, "/next_page_token").empty()) return found;
      query["page_token"] = page.at("next_page_token");
    }
  }

  Copies search_for_trial(const std::string& key) { return search(kTrialTag, key)[key]; }

  // The server picks the id, so asking twice would make two runs.
  std::string create(const Run& run) {
    const auto tag = [](const char* key, const std::string& value) {
      return Json{{"key", key}, {"value", value}};
    };
    const Json body = {
        {"experiment_id", experiment_id_},
        {"run_name", cut_to(run.name, kLongestMlflowRunName)},
        {"start_time", std::llround(run.started * 1000)},
        {"tags",
         {tag(kSweepTag, sweep_key_), tag(kTrialTag, run.key), tag(kResultTag, std::to_string(run.result))}}};
    bool retried = false;
    const auto look = [&](Json& /*body*/) -> std::optional<Json> {
      retried = true;
      for (const Copy& copy : search_for_trial(run.key)) {
        if (copy.result == run.result && copy.digest.empty())
          return Json{{"run", {{"info", {{"run_id", copy.handle}}}}}};
      }
      return std::nullopt;
    };
    std::string id =
        service_.send({kMlflowApi + "runs/create", body, look}).at("run").at("info").at("run_id");
    if (retried) created_after_retry_[run.key] = id;
    return id;
  }

  Service service_;
  std::string sweep_key_;
  std::string experiment_name_;
  std::string experiment_id_;
  std::map<std::string, Copies> held_;
  // Run ids, by trial.
  std::map<std::string, std::string> created_after_retry_;
};

}  // namespace

std::unique_ptr<Tracker> make_mlflow(const spec::Sweep& sweep, const std::optional<std::string>& experiment,
                                     const RetryPolicy& retries) {
  return std::make_unique<Mlflow>(mlflow_service(retries), sweep, experiment);
}

}  // namespace trawl::publish
