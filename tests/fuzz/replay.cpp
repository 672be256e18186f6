// Runs each fuzz target on its seeds, among which are the inputs that once failed. It needs no libFuzzer.
#include <cstdio>

#include "tests/fuzz/targets.h"

int main() {
  int status = 0;
  for (const trawl::fuzz::Target& target : trawl::fuzz::all_targets()) {
    const trawl::Strings seeds = target.seeds();
    std::size_t accepted = 0;
    for (const std::string& seed : seeds) {
      try {
        accepted += target.accepts(seed) ? 1 : 0;
      } catch (const std::exception& error) {
        std::fprintf(stderr, "%s: FAILED: %s, on:\n%.500s\n", target.name.c_str(), error.what(),
                     seed.c_str());
        status = 1;
      }
    }
    std::fprintf(stderr, "%s: %zu of %zu seeds were accepted\n", target.name.c_str(), accepted, seeds.size());
    // Fuzzing would then try nothing but the first refusal.
    if (accepted == 0) status = 1;
  }
  return status;
}
