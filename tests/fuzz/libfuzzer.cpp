// What libFuzzer calls: `trawl-fuzz --target=NAME [--seeds=FOLDER] [libFuzzer's arguments]`.
#include <fmt/format.h>

#include <cstring>
#include <random>

#include "tests/fuzz/targets.h"

// Weak, because the program that only replays has no libFuzzer.
extern "C" [[gnu::weak]] std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

namespace trawl::fuzz {
namespace {

Target chosen_target;

const Strings kAwkwardValues = split(
    R"(0 -1 1 2 0.5 65536 1000000 2147483647 4294967296 9223372036854775807 99999999999999999999 1e308 )"
    R"(-1e308 1e-320 1024T 365d null true "" "x" [] {} [null] [[]] [1,2] {"x":1} {{x}} ../x)",
    ' ');

// The start and length of the first word or number from that offset on, with its quotes.
std::pair<std::size_t, std::size_t> word_near(std::string_view text, std::size_t offset) {
  const auto is_of_word = [&](std::size_t at) {
    return std::isalnum(static_cast<unsigned char>(text[at])) != 0 || contains("_.-\"", text.substr(at, 1));
  };
  while (offset < text.size() && !is_of_word(offset)) ++offset;
  std::size_t start = offset, end = offset;
  while (start > 0 && is_of_word(start - 1)) --start;
  while (end < text.size() && is_of_word(end)) ++end;
  return {start, end - start};
}

}  // namespace

// libFuzzer passes over options that have two hyphens.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  const auto option = [&](std::string_view prefix) {
    const auto found = std::find_if(*words, *words + *count,
                                    [&](std::string_view word) { return word.starts_with(prefix); });
    return std::string(found == *words + *count ? "" : *found + prefix.size());
  };
  const Targets targets = all_targets();
  const auto found = std::ranges::find(targets, option("--target="), &Target::name);
  if (found == targets.end()) {
    for (const Target& target : targets) fmt::print("{}\n", target.name);
    std::exit(*count == 1 ? 0 : 2);
  }
  chosen_target = *found;
  if (const fs::path folder = option("--seeds="); !folder.empty()) {
    fs::create_directories(folder);
    int number = 0;
    for (const std::string& seed : found->seeds())
      write_file(folder / fmt::format("seed-{}", ++number), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  chosen_target.accepts({data, size});
  return 0;
}

// Changed bytes seldom leave YAML or JSON whole, so every other change swaps a word instead.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  std::mt19937 random(seed);
  if (size == 0 || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, size);
  const auto [start, length] = word_near(text, random() % size);
  const auto [other_start, other_length] = word_near(text, random() % size);
  text.replace(start, length,
               random() % 3 == 0 ? text.substr(other_start, other_length)
                                 : kAwkwardValues[random() % kAwkwardValues.size()]);
  return text.copy(data, most);
}

}  // namespace trawl::fuzz
