#include "orchestrator/publish/names.h"

#include <algorithm>
#include <cctype>

namespace trawl::publish {
namespace {

bool is_unreserved(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("_-.", {&letter, 1});
}

}  // namespace

std::string plain_name(std::string_view text, std::size_t most_bytes) {
  std::string name(text);
  std::ranges::replace_if(
      name, [](char letter) { return !is_unreserved(letter) && letter != ' '; }, '_');
  if (name.starts_with('.')) name[0] = '_';
  if (name == text && !name.empty() && name.size() <= most_bytes) return name;
  const std::string suffix = "-" + digest_of(text);
  return (name.empty() ? "_" : name.substr(0, most_bytes - suffix.size())) + suffix;
}

}  // namespace trawl::publish
