// Runs the adaptive search on each landscape, and prints the landscapes and outcomes for search_speed.py.
#include <iostream>

#include "tests/runner/landscapes.h"

int main(int argc, char** argv) try {
  using namespace trawl;
  using namespace trawl::runner;
  if (argc != 3) throw std::runtime_error("usage: trawl-search-probe SEEDS RECORDED.json");
  std::vector<Landscape> landscapes = made_up_landscapes();
  landscapes.push_back(recorded_landscape(argv[2]));
  for (const Landscape& landscape : landscapes) {
    Json line = {{"name", landscape.name},
                 {"space", landscape.space},
                 {"noise", kStepNoise},
                 {"correlation", kStepCorrelation},
                 {"grid_seconds", seconds_for_grid(landscape)}};
    for (const auto& [point, rate] : landscape.rates) line["rates"].push_back(rate.value_or(0));
    for (int seed = 1; seed <= std::stoi(argv[1]); ++seed)
      line["outcomes"].push_back(simulate_search(landscape, seed));
    std::cout << dump(line) << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
