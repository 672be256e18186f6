// The parsers that are fuzzed (docs/internals/testing.md).
#pragma once

#include <stdexcept>

#include "common/os/files.h"
#include "common/text/text.h"

namespace trawl::fuzz {

struct Target {
  std::string name;
  // Throws BadInput or Failure to refuse the input. Anything else that it throws is a finding.
  void (*parse)(const std::string& input);
  // Those that the project holds anyway. The others are in inputs/NAME.
  Strings (*borrowed_seeds)() = nullptr;

  // Runs it in an empty folder. False if the input was refused.
  bool accepts(const std::string& input) const;
  Strings seeds() const;
};
using Targets = std::vector<Target>;

Targets spec_targets();
Targets scheduler_targets();
Targets job_script_targets();
Targets runner_targets();
Targets store_targets();
Targets data_targets();
Targets all_targets();

inline void require(bool holds, const std::string& property) {
  if (!holds) throw std::logic_error("it should hold that " + property);
}

// The contents of the files below that folder of the source, whose names end so.
Strings source_files(const fs::path& folder, std::string_view ending = "");
// Runs one of trawl's commands in this process.
void run_trawl(const std::string& command, const Strings& words = {});
// For a target with two inputs: what comes before and after the first line of three equals signs.
std::pair<std::string, std::string> halves_of(const std::string& input);

}  // namespace trawl::fuzz
