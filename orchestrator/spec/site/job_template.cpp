#include "orchestrator/spec/site/job_template.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <span>

#include "common/error.h"
#include "orchestrator/scheduler/traits/traits.h"

namespace trawl::spec {
namespace {

// Each level multiplies the script by the length of a list.
constexpr std::size_t kDeepestSections = 8;
// What schedulers take, by default.
constexpr std::size_t kLargestScript = 4 << 20;

enum class Kind { kText, kQuoted, kRaw, kIf, kUnless };

struct Token {
  Kind kind;
  std::string text;
  // For a section: how many tokens lie between it and its end.
  std::size_t length = 0;
};

bool is_plain(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-+.,:/@").find(letter) != std::string_view::npos;
  });
}

std::string directive_quote(const scheduler::Traits& scheduler, std::string word) {
  if (const auto reason = directive_error(scheduler.name, word)) throw BadInput(*reason);
  if (is_plain(word) || contains(scheduler.forbidden, "\"")) return word;
  boost::replace_all(word, "\\", "\\\\");
  boost::replace_all(word, "\"", "\\\"");
  return '"' + word + '"';
}

class Parser {
 public:
  Parser(std::string_view text, std::string file) : text_(text), file_(std::move(file)) {
    for (const auto& variable : Json(JobVariables{}).get<Json::object_t>()) names_.push_back(variable.first);
  }

  std::vector<Token> parse() {
    for (auto open = text_.find("{{"); open != std::string_view::npos; open = text_.find("{{", done_))
      read_tag(open);
    if (!sections_.empty()) {
      const auto& [index, offset] = sections_.back();
      fail(offset, fmt::format("the section '{0}' is never closed; add {{{{/{0}}}}}", tokens_[index].text));
    }
    tokens_.push_back({Kind::kText, std::string(text_.substr(done_))});
    return tokens_;
  }

 private:
  std::size_t line_start(std::size_t offset) const { return text_.substr(0, offset).rfind('\n') + 1; }

  [[noreturn]] void fail(std::size_t offset, std::string_view message) const {
    const auto line = std::ranges::count(text_.substr(0, offset), '\n') + 1;
    throw BadInput(fmt::format("{}:{}:{}: {}", file_, line, offset - line_start(offset) + 1, message));
  }

  void read_tag(std::size_t open) {
    const char sigil = open + 2 < text_.size() ? text_[open + 2] : ' ';
    const std::string_view closing = sigil == '{' ? "}}}" : "}}";
    const auto close = text_.find(closing, open);
    if (close == std::string_view::npos) fail(open, "this tag is never closed");
    const bool is_structure = contains("#^/!", {&sigil, 1});
    const std::size_t name_start = open + (is_structure || sigil == '{' ? 3 : 2);
    const std::string name = trim(text_.substr(name_start, close - name_start));

    // A line that holds nothing but a section tag or a comment leaves no empty line.
    std::size_t end = close + closing.size();
    const auto after = text_.find_first_not_of(" \t", end);
    if (is_structure && line_start(open) == open && after != std::string_view::npos && text_[after] == '\n')
      end = after + 1;
    tokens_.push_back({Kind::kText, std::string(text_.substr(done_, open - done_))});
    done_ = end;

    if (sigil == '!') return;
    if (sigil == '/') return close_section(name, open);
    if (name == "." ? sections_.empty() : !is_one_of(name, names_)) {
      fail(open, fmt::format("unknown template variable '{}'; {}", name, suggest(name, names_)));
    }
    if (is_structure && sections_.size() == kDeepestSections)
      fail(open, fmt::format("sections are nested deeper than the limit of {}", kDeepestSections));
    if (is_structure) sections_.emplace_back(tokens_.size(), open);
    tokens_.push_back({sigil == '#'   ? Kind::kIf
                       : sigil == '^' ? Kind::kUnless
                       : sigil == '{' ? Kind::kRaw
                                      : Kind::kQuoted,
                       name});
  }

  void close_section(const std::string& name, std::size_t offset) {
    if (sections_.empty() || tokens_[sections_.back().first].text != name)
      fail(offset, fmt::format("no section '{}' is open here", name));
    const std::size_t start = sections_.back().first;
    tokens_[start].length = tokens_.size() - start - 1;
    sections_.pop_back();
  }

  std::string_view text_;
  std::string file_;
  Strings names_;
  std::vector<Token> tokens_;
  // Each open section's token, and its offset in the text.
  std::vector<std::pair<std::size_t, std::size_t>> sections_;
  std::size_t done_ = 0;
};

void append_value(const Token& token, const Strings& words, std::string& script) {
  const std::string_view line = std::string_view(script).substr(script.rfind('\n') + 1);
  const scheduler::Traits* scheduler = scheduler::scheduler_of_directive(line);
  Strings rendered;
  for (const auto& word : words) {
    // `run` is a command line already.
    const bool as_it_is = token.kind == Kind::kRaw || token.text == "run";
    rendered.push_back(as_it_is               ? word
                       : scheduler == nullptr ? shell_quote(word)
                                              : directive_quote(*scheduler, word));
  }
  script += join(rendered, token.kind == Kind::kRaw ? "\n" : " ");
}

// `expanded` counts the passes through sections, which take time even if they give no text.
void render(std::span<const Token> tokens, const Json& variables, const std::string& item,
            std::string& script, std::size_t& expanded) {
  if (++expanded + script.size() > kLargestScript)
    throw BadInput(
        "the job template gives a script above the limit of 4M; look for sections within sections");
  for (std::size_t i = 0; i < tokens.size(); i += tokens[i].length + 1) {
    const Token& token = tokens[i];
    if (token.kind == Kind::kText) {
      script += token.text;
      continue;
    }
    const Json value = token.text == "." ? Json(item) : variables.at(token.text);
    Strings words = value.is_array() ? value.get<Strings>() : Strings{value.get<std::string>()};
    if (token.kind == Kind::kQuoted || token.kind == Kind::kRaw) {
      append_value(token, words, script);
      continue;
    }
    std::erase(words, "");
    if (token.kind == Kind::kUnless) words = words.empty() ? Strings{item} : Strings{};
    for (const auto& word : words)
      render(tokens.subspan(i + 1, token.length), variables, word, script, expanded);
  }
}

}  // namespace

std::optional<std::string> directive_error(std::string_view scheduler, const std::string& value) {
  if (value.find_first_of("\r\n") != std::string::npos)
    return fmt::format("a scheduler directive cannot hold the line break in {}", dump(Json(value)));
  if (const scheduler::Traits& traits = scheduler::traits_of(scheduler);
      value.find_first_of(traits.forbidden) != std::string::npos)
    return fmt::format("a {} directive cannot hold {}, as {} does", traits.title, traits.forbidden_in_words,
                       dump(Json(value)));
  return std::nullopt;
}

std::string checked_lines(const Strings& lines) {
  std::string script;
  for (const auto& line : lines) script += line + "\n[ $? = 0 ] || exit 1\n";
  return script;
}

std::string shell_quote(std::string_view word) {
  if (is_plain(word)) return std::string(word);
  return "'" + boost::replace_all_copy(std::string(word), "'", "'\\''") + "'";
}

void check_job_template(const std::string& text, const std::string& file) {
  if (!text.starts_with("#!"))
    throw BadInput(fmt::format("{}:1:1: a job template must begin with #!/bin/bash", file));
  const auto tokens = Parser(text, file).parse();
  if (std::ranges::none_of(
          tokens, [](const Token& token) { return token.kind != Kind::kText && token.text == "run"; })) {
    throw BadInput(fmt::format(
        "{}:1:1: the template never starts the trials; end it with the line: exec {{{{run}}}}", file));
  }
}

std::string render_job_template(const std::string& text, const JobVariables& variables) {
  std::string script;
  std::size_t expanded = 0;
  render(Parser(text, "the job template").parse(), variables, "", script, expanded);
  return script;
}

}  // namespace trawl::spec
