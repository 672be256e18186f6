// The options on a job script's directive lines, read as getopt does, and changed where they stand.
#pragma once

#include "orchestrator/scheduler/traits/job_request.h"

namespace trawl::scheduler {

enum class OptionValue { kNone, kRequired, kOptional };

// What becomes of an option in a sweep's jobs.
enum class OptionUse {
  kRead,
  // It is read, and a rewritten script has the last word on it.
  kAdvised,
  kPassedOn,
  kPassedOnWithGpu,
  kChoosesNodes,
  kLeftOut
};

struct OptionRule {
  // Its long form, if the scheduler has those.
  std::string name;
  char letter = 0;
  OptionValue value = OptionValue::kRequired;
  OptionUse use = OptionUse::kPassedOn;
  // Why it is left out.
  const char* reason = "";
};

namespace left_out {
inline constexpr const char* kArray = "a sweep measures the array's first task";
inline constexpr const char* kMail = "a sweep's jobs send no mail";
inline constexpr const char* kDelay = "a sweep's jobs start as soon as they can";
inline constexpr const char* kOutput = "a sweep keeps its own logs";
inline constexpr const char* kName = "trawl finds its jobs by their names";
inline constexpr const char* kControl = "trawl starts, stops and repeats its jobs itself";
inline constexpr const char* kFiles = "it could change your files";
inline constexpr const char* kLayout = "each job is sized for its trials";
}  // namespace left_out

struct DirectiveSyntax {
  std::string prefix;
  std::vector<OptionRule> rules;
  bool has_long_options = false;
  // A directive may be indented, and may go on after a backslash.
  bool is_free_form = false;
  // The letters of options whose value is a list of NAME=VALUE. Each item counts as an option "l NAME".
  std::string list_letters;
};

struct TextSpan {
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct Directive {
  OptionRule rule;
  std::string value;
  // 0 on the submitting line.
  int line = 0;
  bool is_known = true;
  // These are in the script's text.
  TextSpan whole;
  TextSpan value_span;
  // What must stand before a new value, where quotes hide the old one's place.
  std::string lead;
};

class Directives {
 public:
  Directives(const DirectiveSyntax& syntax, SubmittedScript script);

  static std::size_t count_options(const DirectiveSyntax& syntax, const Strings& words);

  const std::vector<Directive>& all() const { return all_; }
  const std::string& text() const { return script_.text; }
  // The last of that name, which is the one that counts, or the last of any of those names.
  const Directive* find(const std::string& name) const { return find_any({name}); }
  const Directive* find_any(const Strings& names) const;
  std::string value(const std::string& name) const;
  [[noreturn]] void fail(const Directive& directive, std::string_view message) const;
  // A whole number, which is `part` of the directive's value.
  int count(const Directive& directive, const std::string& part, int least = 1) const;
  std::optional<int> count(const std::string& name) const;

  // A request with all that the rules alone decide.
  JobRequest sort_by_use() const;
  // As it is written on a directive line of trawl's.
  std::string spell(const std::string& name, const std::string& value) const;

  // An empty value removes the option.
  void set(const std::string& name, const std::string& value);
  void remove(const Strings& names);

 private:
  void read();
  void replace(TextSpan span, const std::string& text);

  const DirectiveSyntax& syntax_;
  SubmittedScript script_;
  std::vector<Directive> all_;
  std::vector<DirectiveNote> ignored_;
  // Where a new directive goes.
  std::size_t end_of_directives_ = 0;
};

inline std::int64_t divide_up(std::int64_t amount, std::int64_t parts) {
  return (amount + parts - 1) / parts;
}

// Adds the NAME=VALUE items of a list. The others name variables that a job inherits anyway.
void add_variables(const std::string& list, Environment& variables);

}  // namespace trawl::scheduler
