// Reads the output captured from real schedulers in tests/samples.
#pragma once

#include "common/os/subprocess.h"

namespace trawl {

struct Sample {
  std::string command;
  CommandResult result;
};

inline std::vector<Sample> read_samples(const std::string& name) {
  std::vector<Sample> samples;
  std::string* stream = nullptr;
  for (const auto& line : split(read_file(fs::path(TRAWL_SAMPLES) / name), '\n')) {
    if (stream == nullptr && line.starts_with("$ ")) {
      samples.push_back({line.substr(2)});
    } else if (line == "--- stdout" || line == "--- stderr") {
      stream = line == "--- stdout" ? &samples.back().result.output : &samples.back().result.errors;
    } else if (line.starts_with("--- exit ")) {
      samples.back().result.status.code = std::stoi(line.substr(9));
      stream = nullptr;
    } else if (stream != nullptr && !line.starts_with("--- ")) {
      *stream += line + '\n';
    }
  }
  return samples;
}

}  // namespace trawl
