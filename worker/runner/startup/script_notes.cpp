#include "worker/runner/startup/script_notes.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/regex.hpp>

#include "common/text/units.h"

namespace trawl::runner {
namespace {

// Its line, whether it had run before, and its text.
constexpr std::size_t kFieldsOfASkippedCommand = 3;

Strings python_files_in(const std::string& command) {
  static const boost::regex file(R"([\w./-]+\.py\b)");
  return {boost::sregex_token_iterator(command.begin(), command.end(), file), {}};
}

// What follows the training is never run, so this can only be judged from its text.
bool seems_to_train(const std::string& command, const Training& first, const fs::path& cwd) {
  static const boost::regex starts_python(
      R"(\b(python[\d.]*|torchrun|accelerate|deepspeed|uv|srun|mpiexec|mpirun)\b)", boost::regex::icase);
  static const boost::regex other_use("eval|test|predict|infer|valid|export|generate|sample|plot",
                                      boost::regex::icase);
  static const boost::regex training_call(
      R"(\.backward\(|[tT]rainer\.(fit|train)\(|trawl\.(step|measure)\()");
  if (!boost::regex_search(command, starts_python)) return false;
  const std::string first_command = join(first.command, " ");
  for (boost::sregex_iterator word(command.begin(), command.end(), other_use);
       word != boost::sregex_iterator(); ++word) {
    const auto own =
        first.command.empty() ? std::string::npos : first_command.find(word->str(), first.command[0].size());
    if (own == std::string::npos) return false;
  }
  const Strings trained = python_files_in(first_command);
  return std::ranges::any_of(python_files_in(command), [&](const std::string& file) {
    std::error_code absent;
    return (!trained.empty() && file == trained[0]) ||
           (fs::is_regular_file(cwd / file, absent) &&
            boost::regex_search(File(cwd / file, O_RDONLY).read(0, kMebibyte), training_call));
  });
}

std::string describe_loop(int line) {
  return fmt::format(
      "line {} trains more than once, as in a loop over runs. Give trawl a copy of the script that does one "
      "run; to compare settings, sweep them",
      line);
}

std::string describe_two(int first, int second) {
  return fmt::format(
      "line {} trains, and line {} starts another training. Give trawl a copy of the script with only the "
      "one "
      "that you want measured",
      first, second);
}

}  // namespace

ScriptNotes::ScriptNotes(fs::path folder) : folder_(std::move(folder)) {
  for (const auto& text : fields_in("trainings")) {
    if (const Json training = Json::parse(text, nullptr, false); training.is_object())
      trainings_.push_back(training);
  }
  std::ranges::sort(trainings_, {}, &Training::began);
}

Strings ScriptNotes::fields_in(const char* name) const {
  return fs::exists(folder_ / name) ? split(read_file(folder_ / name), '\0') : Strings{};
}

bool ScriptNotes::has_one_command() const {
  return !trainings_.empty() &&
         std::ranges::count(trainings_, trainings_[0].run, &Training::run) == std::ssize(trainings_);
}

std::optional<int> ScriptNotes::last_line() const {
  const Strings fields = fields_in("latest");
  const auto line = fields.empty() ? std::nullopt : to_number(fields[0]);
  return line ? std::optional(static_cast<int>(*line)) : std::nullopt;
}

std::optional<std::string> ScriptNotes::find_second_training(const fs::path& cwd) const {
  const Training first = trainings_.empty() ? Training{.line = last_line().value_or(0)} : trainings_[0];
  // Such a script starts its ranks one by one.
  if (first.ranks_joined > 1 && !has_one_command()) return std::nullopt;
  for (const Training& other : trainings_) {
    if (other.run == first.run) continue;
    return other.line == first.line
               ? describe_loop(first.line)
               : describe_two(std::min(first.line, other.line), std::max(first.line, other.line));
  }
  const Strings skipped = fields_in("skipped");
  for (std::size_t i = 0; i + kFieldsOfASkippedCommand <= skipped.size(); i += kFieldsOfASkippedCommand) {
    const int line = static_cast<int>(to_number(skipped[i]).value_or(0));
    if (line == first.line && skipped[i + 1] == "again") return describe_loop(line);
    if (seems_to_train(skipped[i + 2], first, cwd))
      return line == first.line ? describe_loop(line) : describe_two(first.line, line);
  }
  return std::nullopt;
}

}  // namespace trawl::runner
