// Runs the real trawl-worker as the runner does.
#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "tests/worker/support.h"

namespace trawl::worker {

using Json = nlohmann::json;

inline Json workload_of(const std::string& model, const std::string& kind, const std::string& path) {
  return {{"model", model}, {"dataset", {{"kind", kind}, {"path", path}}}};
}

struct Request {
  Json workload = {{"model", "mlp"}, {"dataset", {{"kind", "synthetic"}}}};
  Json params = {{"image_size", 8}, {"batch_size", 4}};
  std::string mode = "train";
  // Written to the stop file before the start.
  std::optional<int> steps = 3;
  // Shell assignments that override the defaults.
  std::string environment;
};

class WorkerRun {
 public:
  explicit WorkerRun(const Request& request) {
    folder_.write("workload", request.workload.dump());
    folder_.write("params", request.params.dump());
    if (request.steps) stop_at(*request.steps);
    const std::string command =
        "cd '" + folder_.path().string() + "' && unset OMP_NUM_THREADS MKL_NUM_THREADS && TRAWL_PROTOCOL=1 " +
        "TRAWL_PARAMS=params TRAWL_EVENTS=events TRAWL_STOP=stop TRAWL_GPU=cpu TRAWL_CPUS=1 TRAWL_MODE=" +
        request.mode + " " + request.environment + " '" TRAWL_WORKER_PROGRAM "' run \"$(cat workload)\"";
    process_ = popen(command.c_str(), "w");
  }
  ~WorkerRun() {
    stop_at(0);
    exit_status();
  }

  void stop_at(int step) { folder_.write("stop", std::to_string(step) + "\n"); }

  // Waits for the end.
  int exit_status() {
    if (process_ != nullptr) status_ = pclose(std::exchange(process_, nullptr));
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }

  std::vector<Json> events_so_far(const std::string& kind) const {
    std::vector<Json> found;
    std::istringstream lines(folder_.read("events"));
    for (std::string line; std::getline(lines, line) && !lines.eof();) {
      if (Json event = Json::parse(line); event.at("event") == kind) found.push_back(std::move(event));
    }
    return found;
  }

  // Of a run that succeeds.
  std::vector<Json> events(const std::string& kind) {
    EXPECT_EQ(exit_status(), 0);
    return events_so_far(kind);
  }

  // The last value of each.
  std::map<std::string, double> metrics() {
    std::map<std::string, double> values;
    for (const Json& metric : events("metric")) values[metric.at("name")] = metric.at("value");
    return values;
  }

  // The one error of a run that fails, as "kind: message".
  std::string error() {
    EXPECT_EQ(exit_status(), 1);
    const std::vector<Json> errors = events_so_far("error");
    if (errors.size() != 1) return std::to_string(errors.size()) + " error events";
    const std::string message = errors[0].at("message");
    EXPECT_EQ(message.find('\n'), std::string::npos);
    return errors[0].at("kind").get<std::string>() + ": " + message;
  }

 private:
  ScratchFolder folder_;
  std::FILE* process_ = nullptr;
  int status_ = -1;
};

}  // namespace trawl::worker
