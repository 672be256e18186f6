#include "orchestrator/publish/names.h"

#include <fmt/format.h>

#include <charconv>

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

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char letter : text)
    encoded += is_unreserved(letter) ? std::string{letter} : fmt::format("%{:02X}", letter & 0xFF);
  return encoded;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned byte = 0;
    const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                           std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += is_escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace trawl::publish
