#include "worker/train/operator_table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>

namespace trawl::worker {
namespace {

using OperatorRows = std::map<std::string, OperatorTime>;

// In the trace's microseconds.
struct OperatorCall {
  double start;
  double duration;
  OperatorTime* row;
};

constexpr double kSecondsPerMicrosecond = 1e-6;

// What ties a kernel to the operator that launched it; 0 for none.
std::int64_t external_id(const nlohmann::json& event) {
  const auto arguments = event.find("args");
  return arguments == event.end() ? 0 : arguments->value("External id", std::int64_t{0});
}

void add_calls_of_one_thread(std::vector<OperatorCall>& calls) {
  std::sort(calls.begin(), calls.end(), [](const OperatorCall& a, const OperatorCall& b) {
    return std::pair(a.start, -a.duration) < std::pair(b.start, -b.duration);
  });
  std::vector<OperatorCall> callers;
  for (const OperatorCall& call : calls) {
    // Judged by the middle, because rounding can move an end past its caller's.
    const double middle = call.start + call.duration / 2;
    while (!callers.empty() && callers.back().start + callers.back().duration <= middle) callers.pop_back();
    const double seconds = call.duration * kSecondsPerMicrosecond;
    call.row->self_cpu_seconds += seconds;
    if (!callers.empty()) callers.back().row->self_cpu_seconds -= seconds;
    // Autocast, for one, makes an operator call itself.
    if (callers.empty() || callers.back().row != call.row) {
      ++call.row->calls;
      call.row->cpu_seconds += seconds;
    }
    callers.push_back(call);
  }
}

// Returns the operators by their external id.
std::map<std::int64_t, OperatorTime*> add_cpu_time(const nlohmann::json& events, OperatorRows& rows) {
  std::map<std::int64_t, OperatorTime*> launchers;
  std::map<std::string, std::vector<OperatorCall>> threads;
  for (const nlohmann::json& event : events) {
    if (event.value("cat", "") != "cpu_op") continue;
    OperatorTime* row = &rows[event.at("name")];
    threads[event.at("tid").dump()].push_back({event.at("ts"), event.at("dur"), row});
    if (const std::int64_t id = external_id(event); id != 0) launchers[id] = row;
  }
  for (auto& thread : threads) add_calls_of_one_thread(thread.second);
  return launchers;
}

// False if there was none.
bool add_device_time(const nlohmann::json& events, const std::map<std::int64_t, OperatorTime*>& launchers,
                     OperatorRows& rows) {
  bool found = false;
  for (const nlohmann::json& event : events) {
    const std::string category = event.value("cat", "");
    if (category != "kernel" && category != "gpu_memcpy" && category != "gpu_memset") continue;
    found = true;
    const auto launcher = launchers.find(external_id(event));
    OperatorTime& row = launcher != launchers.end() ? *launcher->second : rows[event.at("name")];
    if (launcher == launchers.end()) ++row.calls;
    row.self_device_seconds =
        row.self_device_seconds.value_or(0) + event.at("dur").get<double>() * kSecondsPerMicrosecond;
  }
  return found;
}

}  // namespace

std::vector<OperatorTime> top_operators(const nlohmann::json& trace_events, std::size_t count) {
  OperatorRows rows;
  const bool on_device = add_device_time(trace_events, add_cpu_time(trace_events, rows), rows);
  std::vector<OperatorTime> table;
  for (auto& [name, row] : rows) {
    row.name = name;
    row.self_cpu_seconds = std::max(row.self_cpu_seconds, 0.0);
    if (on_device) row.self_device_seconds = row.self_device_seconds.value_or(0);
    table.push_back(std::move(row));
  }
  std::stable_sort(table.begin(), table.end(), [](const OperatorTime& a, const OperatorTime& b) {
    return std::tie(a.self_device_seconds, a.self_cpu_seconds) >
           std::tie(b.self_device_seconds, b.self_cpu_seconds);
  });
  table.resize(std::min(count, table.size()));
  return table;
}

}  // namespace trawl::worker
