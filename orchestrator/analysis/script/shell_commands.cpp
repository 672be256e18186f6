#include "orchestrator/analysis/script/shell_commands.h"

#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "common/os/subprocess.h"
#include "orchestrator/spec/site/job_template.h"

namespace trawl::analysis {
namespace {

using ShellLetters = std::vector<ShellLetter>;

constexpr int kDeepestShell = 3;

class ShellLexer {
 public:
  explicit ShellLexer(const ShellLetters& letters) : letters_(letters) {}

  std::vector<ShellCommand> read() {
    while (at_ < letters_.size()) {
      if (peek() == '\n') {
        end_line();
      } else if (peek() == '\\' && peek(1) == '\n') {
        at_ += 2;
      } else if (is_in(" \t")) {
        ++at_;
      } else if (peek() == '#') {
        while (at_ < letters_.size() && peek() != '\n') ++at_;
      } else if (is_in("<>") || (peek() == '&' && peek(1) == '>')) {
        read_redirection();
      } else if (is_in(";&|()")) {
        goes_on_ = peek() == '|' || (peek() == '&' && at_ > 0 && letters_[at_ - 1].value == '&');
        end_command();
        ++at_;
      } else {
        goes_on_ = false;
        ShellWord word = read_word();
        // The 2 of 2>&1.
        if (!is_in("<>") || !to_number(word.text)) words_.push_back(std::move(word));
      }
    }
    goes_on_ = false;
    end_line();
    return std::move(commands_);
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < letters_.size() ? letters_[at_ + ahead].value : '\0';
  }
  bool is_in(std::string_view set) const { return set.find(peek()) != std::string_view::npos; }

  void end_command() {
    if (!words_.empty())
      commands_.push_back({.words = std::exchange(words_, {}), .line_begin = letters_[line_begin_].begin});
  }

  int line_at(std::size_t position) {
    for (; counted_ < std::min(position, letters_.size()); ++counted_)
      line_ += letters_[counted_].value == '\n' ? 1 : 0;
    return line_;
  }

  void end_line() {
    end_command();
    if (!goes_on_) {
      const int first = line_at(line_begin_), last = line_at(at_);
      for (; numbered_ < commands_.size(); ++numbered_) {
        commands_[numbered_].first_line = first;
        commands_[numbered_].last_line = last;
      }
    }
    ++at_;
    for (const auto& marker : std::exchange(here_documents_, {})) {
      for (std::string line; at_ < letters_.size() && trim(line) != marker; ++at_) {
        for (line.clear(); at_ < letters_.size() && peek() != '\n'; ++at_) line += peek();
      }
    }
    if (!goes_on_) line_begin_ = at_;
  }

  void read_redirection() {
    std::string sign;
    for (; is_in("<>&"); ++at_) sign += peek();
    if (peek() == '-' && sign == "<<") ++at_;
    while (is_in(" \t")) ++at_;
    const ShellWord target = read_word();
    if (sign == "<<") here_documents_.push_back(target.text);
  }

  void take(ShellWord& word, char quote, std::size_t length = 1) {
    ShellLetter letter = letters_[at_ + length - 1];
    letter.begin = letters_[at_].begin;
    letter.quotes += quote == 0 ? '\\' : quote;
    word.text += letter.value;
    word.letters.push_back(letter);
    at_ += length;
  }

  // $(...), ${...} or an array's (...), as it is.
  void take_brackets(ShellWord& word, char quote) {
    const char open = peek(), close = open == '(' ? ')' : '}';
    for (int depth = 0; at_ < letters_.size();) {
      depth += peek() == open ? 1 : peek() == close ? -1 : 0;
      take(word, quote);
      if (depth == 0) return;
    }
  }

  ShellWord read_word() {
    ShellWord word;
    const std::size_t begin = at_;
    std::size_t end = at_;
    for (char quote = 0; at_ < letters_.size();) {
      const bool opens = (word.text.ends_with('$') && is_in("({")) ||
                         (word.text.ends_with('=') && peek() == '(' && quote == 0);
      if (quote != '\'' && peek() == '\\' && peek(1) == '\n') {
        at_ += 2;
        continue;
      }
      if (quote != '\'' && opens) {
        take_brackets(word, quote);
      } else if (quote == 0 && is_in(" \t\n;&|()<>")) {
        break;
      } else if (quote == 0 ? is_in("\"'`") : peek() == quote) {
        quote = quote == 0 ? peek() : '\0';
        ++at_;
      } else {
        const bool escapes = peek() == '\\' && peek(1) != 0 && quote != '\'' &&
                             (quote == 0 || contains("$`\"\\", std::string(1, peek(1))));
        take(word, quote, escapes ? 2 : 1);
      }
      end = at_;
    }
    word.typed = {letters_.begin() + static_cast<std::ptrdiff_t>(begin),
                  letters_.begin() + static_cast<std::ptrdiff_t>(end)};
    return word;
  }

  const ShellLetters& letters_;
  std::size_t at_ = 0;
  std::size_t line_begin_ = 0;
  // The line so far ends in && or |.
  bool goes_on_ = false;
  std::vector<ShellWord> words_;
  std::vector<ShellCommand> commands_;
  Strings here_documents_;
  // How many of the commands have their line numbers, and how many letters were counted for `line_`.
  std::size_t numbered_ = 0;
  std::size_t counted_ = 0;
  int line_ = 1;
};

bool is_string_of_shell(const std::vector<ShellWord>& words, std::size_t position) {
  if (position < 2) return false;
  const std::string& option = words[position - 1].text;
  return option.starts_with('-') && !option.starts_with("--") && option.ends_with('c') &&
         std::any_of(words.begin(), words.begin() + static_cast<std::ptrdiff_t>(position),
                     [](const ShellWord& word) {
                       return is_one_of(fs::path(word.text).filename().string(), Strings{"bash", "sh"});
                     });
}

// The letters of an assignment's value.
ShellLetters assigned_letters(const ShellWord& word, const std::string& variable) {
  const auto skipped = static_cast<std::ptrdiff_t>(word.text.find('=') + 1);
  if (!word.text.starts_with(variable + "=(") || !word.text.ends_with(')'))
    return {word.letters.begin() + skipped, word.letters.end()};
  // An array's words are quoted as a command's are.
  ShellLetters letters(word.typed.begin() + skipped + 1, word.typed.end() - 1);
  for (ShellLetter& letter : letters) letter.value = letter.value == '\n' ? ' ' : letter.value;
  return letters;
}

void add_with_inner(const ShellCommand& command, int depth, std::vector<ShellCommand>& all) {
  all.push_back(command);
  if (depth == kDeepestShell) return;
  for (std::size_t i = 0; i < command.words.size(); ++i) {
    const ShellWord& word = command.words[i];
    const bool is_string = is_string_of_shell(command.words, i);
    const std::string variable = is_string ? command.variable : assigned_variable(word.text);
    if (!is_string &&
        (variable.empty() || word.text.find_first_of(" =", variable.size() + 1) == std::string::npos))
      continue;
    const ShellLetters letters = is_string ? word.letters : assigned_letters(word, variable);
    for (ShellCommand& inner : ShellLexer(letters).read()) {
      inner = {std::move(inner.words), command.line_begin, command.first_line,
               command.last_line,      variable,           command.around};
      for (std::size_t before = 0; is_string && before < i; ++before)
        inner.around.push_back(command.words[before].text);
      add_with_inner(inner, depth + 1, all);
    }
  }
}

// So that it comes through the strings around it as it is.
std::string escaped_within(std::string text, const std::string& quotes) {
  for (auto quote = quotes.rbegin(); quote != quotes.rend(); ++quote) {
    if (*quote == '\'') {
      boost::replace_all(text, "'", "'\\''");
      continue;
    }
    std::string escaped;
    for (const char letter : text) {
      if (contains(*quote == '"' ? "$`\"\\" : "$`\"\\' \t;&|()<>*?#~", {&letter, 1})) escaped += '\\';
      escaped += letter;
    }
    text = escaped;
  }
  return text;
}

}  // namespace

std::vector<ShellCommand> shell_commands(const std::string& script) {
  ShellLetters letters;
  for (std::size_t at = 0; at < script.size(); ++at) letters.push_back({script[at], at, at + 1});
  std::vector<ShellCommand> all;
  for (const ShellCommand& command : ShellLexer(letters).read()) add_with_inner(command, 0, all);
  return all;
}

std::string assigned_variable(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  return name != word && is_variable_name(name) ? name : "";
}

std::string shell_line(const Strings& words) {
  Strings quoted;
  for (const auto& word : words) {
    const std::string without_signs = boost::replace_all_copy(word, "=", "-");
    quoted.push_back(spec::shell_quote(without_signs) == without_signs ? word : spec::shell_quote(word));
  }
  return join(quoted, " ");
}

std::string insert_before(const std::string& script, const ShellWord& word, const Strings& words) {
  const ShellLetter& first = word.typed.front();
  return std::string(script).insert(first.begin, escaped_within(shell_line(words) + " ", first.quotes));
}

std::string insert_after(const std::string& script, const ShellWord& word, const Strings& words) {
  const ShellLetter& last = word.typed.back();
  return std::string(script).insert(last.end, escaped_within(" " + shell_line(words), last.quotes));
}

std::string replace_value(const std::string& script, const ShellWord& word, std::size_t from,
                          const std::string& value) {
  // The user's quotes stay, where one pair holds the whole of the old value.
  const bool is_in_one_string =
      from < word.letters.size() &&
      std::all_of(word.letters.begin() + static_cast<std::ptrdiff_t>(from), word.letters.end(),
                  [&](const ShellLetter& letter) { return letter.quotes == word.letters[from].quotes; });
  if (is_in_one_string && shell_line({value}) == value && !contains(word.text, "`")) {
    const std::size_t begin = word.letters[from].begin;
    return std::string(script).replace(begin, word.letters.back().end - begin, value);
  }
  const ShellLetter& first = word.typed.front();
  return std::string(script).replace(
      first.begin, word.typed.back().end - first.begin,
      escaped_within(word.text.substr(0, from) + shell_line({value}), first.quotes));
}

}  // namespace trawl::analysis
