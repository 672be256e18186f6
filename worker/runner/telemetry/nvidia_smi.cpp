// NVML's figures through its own program, for a static runner, which cannot load the library.
#include "common/text/units.h"
#include "worker/runner/telemetry/gpus.h"

namespace trawl::runner {
namespace {

constexpr double kSmiTimeLimit = 10;
constexpr double kSmiInterval = 2;

// A row for each GPU or process. What a card cannot tell is a word in brackets.
std::vector<Strings> ask_smi(const Strings& fields, const Strings& options = {},
                             const std::string& subject = "gpu") {
  Strings arguments = {"nvidia-smi", "--query-" + subject + "=" + join(fields, ","),
                       "--format=csv,noheader,nounits"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  const CommandResult result = run_command({arguments}, kSmiTimeLimit);
  std::vector<Strings> rows;
  for (const auto& line : lines_of(result.succeeded() ? result.output : "")) {
    Strings cells = split(line, ',');
    std::ranges::transform(cells, cells.begin(), trim);
    if (cells.size() == fields.size()) rows.push_back(cells);
  }
  return rows;
}

std::optional<double> scaled(const std::string& cell, double unit) {
  const auto number = to_number(cell);
  return number ? std::optional(*number * unit) : std::nullopt;
}

GpuReading read_by_smi(const std::string& uuid) {
  const auto rows = ask_smi(
      {"utilization.gpu", "memory.used", "power.draw", "clocks_throttle_reasons.active"}, {"--id=" + uuid});
  if (rows.empty()) return {};
  const Strings& cells = rows[0];
  GpuReading reading{scaled(cells[0], 0.01), scaled(cells[1], kMebibyte), scaled(cells[2], 1)};
  if (cells[3].starts_with("0x")) reading.clock_limits = std::strtoull(cells[3].c_str(), nullptr, 16);
  return reading;
}

}  // namespace

std::vector<GpuProcess> processes_by_nvidia_smi() {
  std::vector<GpuProcess> processes;
  for (const Strings& cells : ask_smi({"pid", "gpu_uuid", "used_gpu_memory"}, {}, "compute-apps")) {
    processes.push_back({static_cast<pid_t>(to_number(cells[0]).value_or(0)), cells[1],
                         scaled(cells[2], kMebibyte).value_or(0)});
  }
  return processes;
}

std::vector<Gpu> gpus_by_nvidia_smi() {
  std::vector<Gpu> gpus;
  for (const Strings& cells : ask_smi({"uuid", "name", "memory.total", "driver_version"})) {
    gpus.push_back({cells[0], cells[1], scaled(cells[2], kMebibyte), cells[3],
                    [uuid = cells[0]] { return read_by_smi(uuid); }, kSmiInterval});
  }
  return gpus;
}

}  // namespace trawl::runner
