#include "orchestrator/scheduler/directives.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "common/error.h"

namespace trawl::scheduler {
namespace {

constexpr std::size_t kMostDirectiveWords = 2000;
constexpr int kLargestDirectiveCount = 30'000;

struct OptionWord {
  std::string text;
  int line = 0;
  TextSpan span;
};

[[noreturn]] void fail_at_line(const std::string& script, int line, std::string_view message) {
  throw BadInput(line == 0 ? fmt::format("the options before {}: {}", script, message)
                           : fmt::format("{}:{}: {}", script, line, message));
}

bool is_blank(char letter) { return std::isspace(static_cast<unsigned char>(letter)) != 0; }

// Quotes group, a backslash escapes, and a bare # starts a comment. No variable is expanded.
void split_directive(const SubmittedScript& script, TextSpan rest, int line, std::vector<OptionWord>& words) {
  const std::string& text = script.text;
  for (std::size_t at = rest.begin; at < rest.end && text[at] != '#';) {
    if (is_blank(text[at]) || text.compare(at, 2, "\\\n") == 0) {
      ++at;
      continue;
    }
    OptionWord word{"", line, {at, at}};
    char quote = 0;
    for (; at < rest.end && (quote != 0 || (!is_blank(text[at]) && text[at] != '#')); ++at) {
      if (text[at] == '\\') {
        if (at + 1 < rest.end && text[++at] != '\n') word.text += text[at];
      } else if (quote == 0 ? text[at] == '"' || text[at] == '\'' : text[at] == quote) {
        quote = quote == 0 ? text[at] : '\0';
      } else {
        word.text += text[at];
      }
    }
    if (quote != 0) fail_at_line(script.name, line, fmt::format("the quote {} is never closed", quote));
    if (words.size() == kMostDirectiveWords) fail_at_line(script.name, line, "there are too many directives");
    word.span.end = at;
    words.push_back(word);
  }
}

class OptionScanner {
 public:
  OptionScanner(const DirectiveSyntax& syntax, const SubmittedScript& script, std::vector<OptionWord> words)
      : syntax_(syntax), script_(script), words_(std::move(words)) {}

  // Stops at the first word that is no option, and returns its position.
  std::size_t scan(std::vector<Directive>& found) {
    for (; at_ < words_.size(); ++at_) {
      const std::string& text = words_[at_].text;
      if (text.size() < 2 || text[0] != '-' || text == "--") break;
      if (syntax_.has_long_options && text[1] == '-') {
        scan_long(found);
      } else {
        scan_letters(found);
      }
    }
    return at_;
  }

 private:
  [[noreturn]] void fail(std::string_view message) const {
    fail_at_line(script_.name, words_[at_].line, message);
  }

  const OptionRule* long_rule(const std::string& name) const {
    std::vector<const OptionRule*> matches;
    Strings names;
    for (const OptionRule& rule : syntax_.rules) {
      if (rule.name == name) return &rule;
      if (!rule.name.starts_with(name)) continue;
      matches.push_back(&rule);
      names.push_back("--" + rule.name);
    }
    if (matches.size() > 1) fail(fmt::format("--{} could be any of {}; write it in full", name, join(names)));
    return matches.empty() ? nullptr : matches[0];
  }

  void scan_long(std::vector<Directive>& found) {
    const std::string& text = words_[at_].text;
    const auto sign = text.find('=');
    const std::string name = text.substr(2, sign - 2);
    const OptionRule* rule = long_rule(name);
    // A site's plug-in may add options.
    const bool has_next = at_ + 1 < words_.size() && words_[at_ + 1].line == words_[at_].line &&
                          words_[at_].line != 0 && !words_[at_ + 1].text.starts_with('-');
    const OptionRule unknown{name, 0, has_next ? OptionValue::kRequired : OptionValue::kOptional};
    if (rule != nullptr && rule->value == OptionValue::kNone && sign != std::string::npos)
      fail(fmt::format("--{} takes no value", rule->name));
    add(rule != nullptr ? *rule : unknown, sign == std::string::npos ? sign : sign + 1, found);
    found.back().is_known = rule != nullptr;
  }

  void scan_letters(std::vector<Directive>& found) {
    const std::string text = words_[at_].text;
    for (std::size_t i = 1; i < text.size(); ++i) {
      const auto rule = std::ranges::find(syntax_.rules, text[i], &OptionRule::letter);
      if (text[i] == 0 || rule == syntax_.rules.end()) fail(fmt::format("'{}' is not a known option", text));
      const bool takes_rest = rule->value != OptionValue::kNone;
      add(*rule, takes_rest && i + 1 < text.size() ? i + 1 : std::string::npos, found);
      if (takes_rest) return;
    }
  }

  // `value_at` is where the value starts in this word, if it has one.
  void add(const OptionRule& rule, std::size_t value_at, std::vector<Directive>& found) {
    Directive directive{.rule = rule, .line = words_[at_].line, .whole = words_[at_].span};
    if (value_at == std::string::npos && rule.value == OptionValue::kRequired) {
      if (at_ + 1 == words_.size()) fail(fmt::format("{} needs a value", words_[at_].text));
      ++at_;
      value_at = 0;
    }
    const OptionWord& word = words_[at_];
    directive.whole.end = word.span.end;
    if (value_at == std::string::npos) value_at = word.text.size();
    directive.value = word.text.substr(value_at);
    const auto place =
        script_.text.substr(word.span.begin, word.span.end - word.span.begin).rfind(directive.value);
    if (place == std::string::npos) {
      directive.value_span = word.span;
      directive.lead = word.text.substr(0, value_at);
    } else {
      directive.value_span = {word.span.begin + place, word.span.begin + place + directive.value.size()};
    }
    if (rule.letter == 0 || !contains(syntax_.list_letters, {&rule.letter, 1}))
      return found.push_back(directive);
    if (place == std::string::npos && directive.line != 0)
      fail("write this list without quotes or backslashes");
    add_items(directive, found);
  }

  void add_items(const Directive& list, std::vector<Directive>& found) const {
    const Strings items = split(list.value, ',');
    std::size_t begin = list.value_span.begin;
    for (const std::string& item : items) {
      const std::size_t sign = std::min(item.find('='), item.size()), end = begin + item.size();
      Directive& directive = found.emplace_back(list);
      directive.rule.name += " " + lower_case(item.substr(0, sign));
      const auto rule = std::ranges::find(syntax_.rules, directive.rule.name, &OptionRule::name);
      if (rule != syntax_.rules.end()) directive.rule = *rule;
      directive.value = item.substr(std::min(sign + 1, item.size()));
      directive.value_span = {end - directive.value.size(), end};
      // With one of its commas.
      if (items.size() > 1)
        directive.whole = &item == &items.back() ? TextSpan{begin - 1, end} : TextSpan{begin, end + 1};
      begin = end + 1;
    }
  }

  const DirectiveSyntax& syntax_;
  const SubmittedScript& script_;
  std::vector<OptionWord> words_;
  std::size_t at_ = 0;
};

std::vector<OptionWord> as_option_words(const Strings& texts) {
  std::vector<OptionWord> words;
  for (const auto& text : texts) words.push_back({text});
  return words;
}

std::string quoted_for_directive(std::string value) {
  if (value.find_first_of(" \t\"'\\#") == std::string::npos) return value;
  boost::replace_all(value, "\\", "\\\\");
  return '"' + boost::replace_all_copy(value, "\"", "\\\"") + '"';
}

Strings option_words(const DirectiveSyntax& syntax, const std::string& name, const std::string& value) {
  if (syntax.has_long_options) return {"--" + name + (value.empty() ? "" : "=" + value)};
  Strings words = split("-" + name, ' ');
  if (words.size() > 1) {
    words.back() += "=" + value;
  } else if (!value.empty()) {
    words.push_back(value);
  }
  return words;
}

}  // namespace

Directives::Directives(const DirectiveSyntax& syntax, SubmittedScript script)
    : syntax_(syntax), script_(std::move(script)) {
  read();
}

std::size_t Directives::count_options(const DirectiveSyntax& syntax, const Strings& words) {
  std::vector<Directive> found;
  const SubmittedScript script{"the job script"};
  return OptionScanner(syntax, script, as_option_words(words)).scan(found);
}

void Directives::read() {
  const std::string& text = script_.text;
  all_.clear();
  ignored_.clear();
  end_of_directives_ = 0;
  std::vector<OptionWord> words;
  bool has_seen_command = false;
  int line = 1;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1, ++line) {
    end = std::min(text.find('\n', begin), text.size());
    const std::string content = trim(std::string_view(text).substr(begin, end - begin));
    if (line == 1 && (content.starts_with("#!") || (syntax_.is_free_form && content.starts_with(':')))) {
      end_of_directives_ = end + 1;
    } else if (!content.starts_with(syntax_.prefix)) {
      has_seen_command = has_seen_command || (!content.empty() && content[0] != '#');
    } else if (has_seen_command) {
      ignored_.push_back({line, content, "the scheduler ignores a directive after the first command"});
    } else if (is_blank(text[begin]) && !syntax_.is_free_form) {
      ignored_.push_back({line, content, "the scheduler ignores a directive that is indented"});
    } else {
      const int first_line = line;
      for (; syntax_.is_free_form && end < text.size() && text[end - 1] == '\\'; ++line)
        end = std::min(text.find('\n', end + 1), text.size());
      if (syntax_.is_free_form && end == text.size() && (text.ends_with('\\') || text.ends_with("\\\n")))
        fail_at_line(script_.name, first_line, "the script ends in the middle of this directive");
      split_directive(script_, {text.find('#', begin) + syntax_.prefix.size(), end}, first_line, words);
      end_of_directives_ = end + 1;
    }
  }
  for (const auto& list : {words, as_option_words(script_.options)}) {
    const std::size_t stop = OptionScanner(syntax_, script_, list).scan(all_);
    if (stop == list.size()) continue;
    fail_at_line(script_.name, list[stop].line,
                 is_one_of(lower_case(list[stop].text), Strings{"hetjob", "packjob", ":"})
                     ? "trawl cannot measure a job of several parts; keep only the part that trains"
                     : fmt::format("'{}' is not an option, so the scheduler would refuse it; write no spaces "
                                   "around '=', and start a comment with '#'",
                                   list[stop].text));
  }
}

const Directive* Directives::find_any(const Strings& names) const {
  const auto found = std::find_if(all_.rbegin(), all_.rend(),
                                  [&](const Directive& one) { return is_one_of(one.rule.name, names); });
  return found == all_.rend() ? nullptr : &*found;
}

std::string Directives::value(const std::string& name) const {
  const Directive* found = find(name);
  return found == nullptr ? "" : found->value;
}

void Directives::fail(const Directive& directive, std::string_view message) const {
  fail_at_line(script_.name, directive.line,
               fmt::format("in {}, {}{}", spell(directive.rule.name, directive.value), message,
                           contains(directive.value, "$") ? ". A directive cannot use variables" : ""));
}

int Directives::count(const Directive& directive, const std::string& part, int least) const {
  const double number = to_number(part).value_or(-1);
  if (number < least || number > kLargestDirectiveCount ||
      part.find_first_not_of("0123456789") != std::string::npos)
    fail(directive,
         fmt::format("'{}' is not a whole number from {} to {}", part, least, kLargestDirectiveCount));
  return static_cast<int>(number);
}

std::optional<int> Directives::count(const std::string& name) const {
  const Directive* found = find(name);
  return found == nullptr ? std::nullopt : std::optional(count(*found, found->value));
}

std::string Directives::spell(const std::string& name, const std::string& value) const {
  return join(option_words(syntax_, name, quoted_for_directive(value)), " ");
}

JobRequest Directives::sort_by_use() const {
  JobRequest request{.has_directives = !all_.empty(), .warnings = ignored_};
  for (const Directive& one : all_) {
    const OptionRule& rule = one.rule;
    const std::string spelled = spell(rule.name, one.value);
    if (contains(one.value, "\n")) fail(one, "a value cannot hold a line break");
    if (one.line == 0 && rule.use != OptionUse::kAdvised && rule.use != OptionUse::kChoosesNodes)
      std::ranges::copy(option_words(syntax_, rule.name, one.value),
                        std::back_inserter(request.other_options));
    if (!one.is_known)
      request.warnings.push_back({one.line, spelled, "trawl does not know this option, and passes it on"});
    if (rule.use == OptionUse::kLeftOut) request.left_out.push_back({one.line, spelled, rule.reason});
    if (find(rule.name) != &one) continue;
    if (rule.use == OptionUse::kPassedOn) request.directives.push_back(spelled);
    if (rule.use == OptionUse::kPassedOnWithGpu) request.gpu_directives.push_back(spelled);
    if (rule.use == OptionUse::kChoosesNodes) request.node_directives.push_back(spelled);
  }
  return request;
}

void Directives::replace(TextSpan span, const std::string& text) {
  script_.text.replace(span.begin, span.end - span.begin, text);
  read();
}

void Directives::set(const std::string& name, const std::string& value) {
  if (value.empty()) return remove({name});
  if (const Directive* found = find(name)) {
    if (found->value != value) replace(found->value_span, found->lead + value);
    return;
  }
  const std::size_t place = std::min(end_of_directives_, text().size());
  replace({place, place}, fmt::format("{}{} {}\n", place < end_of_directives_ ? "\n" : "", syntax_.prefix,
                                      spell(name, value)));
}

void Directives::remove(const Strings& names) {
  while (const Directive* found = find_any(names)) {
    TextSpan span = found->whole;
    if (std::ranges::count(all_, found->line, &Directive::line) == 1) {
      span = {text().rfind(syntax_.prefix, span.begin),
              std::min(text().find('\n', span.end), text().size() - 1) + 1};
    } else if (text()[span.begin] == '-' && text()[span.begin - 1] == ' ') {
      --span.begin;
    }
    replace(span, "");
  }
}

void add_variables(const std::string& list, Environment& variables) {
  for (const auto& item : split(list, ',')) {
    const auto sign = item.find('=');
    if (sign != std::string::npos && is_variable_name(trim(item.substr(0, sign))))
      variables[trim(item.substr(0, sign))] = item.substr(sign + 1);
  }
}

}  // namespace trawl::scheduler
