#include "common/text/placeholders.h"

#include <cctype>

#include "common/error.h"

namespace trawl {
namespace {

template <typename Replacement>
std::string replace_each(std::string_view text, Replacement replacement) {
  std::string result;
  for (auto close = text.find("}}"); close != std::string_view::npos; close = text.find("}}")) {
    const auto open = text.rfind("{{", close);
    const std::string name =
        open == std::string_view::npos ? "" : trim(text.substr(open + 2, close - open - 2));
    if (is_parameter_name(name)) {
      result.append(text.substr(0, open)).append(replacement(name));
    } else {
      result.append(text.substr(0, close + 2));
    }
    text.remove_prefix(close + 2);
  }
  return result.append(text);
}

}  // namespace

bool is_parameter_name(std::string_view name) {
  const auto is_letter = [](unsigned char letter) {
    return std::isalpha(letter) != 0 || letter == '_' || letter >= 0x80;
  };
  const auto may_follow = [&](unsigned char letter) {
    return is_letter(letter) || std::isdigit(letter) != 0 || letter == '.' || letter == '-' || letter == '/';
  };
  return !name.empty() && is_letter(name.front()) && std::ranges::all_of(name, may_follow);
}

Strings placeholders_in(std::string_view text) {
  Strings names;
  replace_each(text, [&](const std::string& name) { return names.emplace_back(name); });
  return names;
}

std::string fill_placeholders(std::string_view text, const Json& values) {
  return replace_each(text, [&](const std::string& name) {
    if (!values.contains(name)) throw Failure("the trial has no value for {{" + name + "}}");
    return plain_text(values[name]);
  });
}

Strings fill_command(const Strings& command, const Json& values) {
  Strings words;
  for (const std::string& word : command) {
    std::string filled = fill_placeholders(word, values);
    if (!filled.empty() || word.empty()) words.push_back(std::move(filled));
  }
  return words;
}

}  // namespace trawl
