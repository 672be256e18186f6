#include "orchestrator/spec/script/script_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/error.h"
#include "orchestrator/spec/site/job_template.h"
#include "orchestrator/spec/yaml/text_file.h"

namespace trawl::spec {
namespace {

constexpr std::int64_t kLargestJobScript = 256 << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
const Strings kJobScriptEndings = {".sh", ".bash", ".job"};

const scheduler::Traits* scheduler_submitted_by(const std::string& program) {
  for (const scheduler::Traits* traits : scheduler::all_schedulers()) {
    if (traits->script != nullptr && fs::path(program).filename() == traits->submit_program) return traits;
  }
  return nullptr;
}

std::string start_of_file(const fs::path& file) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable) || ::access(file.c_str(), R_OK) != 0) return "";
  return File(file, O_RDONLY).read(0, kLargestJobScript);
}

void check_interpreter(const std::string& text, const std::string& name) {
  if (!text.starts_with("#!")) return;
  Strings words = split(trim(text.substr(2, text.find('\n') - 2)), ' ');
  std::erase_if(words, [](const std::string& word) {
    return word.empty() || word.starts_with('-') || fs::path(word).filename() == "env";
  });
  if (words.empty() || is_one_of(fs::path(words[0]).filename().string(), Strings{"bash", "sh", "dash"}))
    return;
  throw BadInput(fmt::format(
      "{}:1: trawl runs a job script with bash, and this one is for {}. Write it for bash, or give trawl the "
      "command that trains, as in 'trawl run -- python train.py'",
      name, words[0]));
}

}  // namespace

ScriptCall read_script_call(const Node& words) {
  const std::vector<Node> items = words.list();
  const Strings texts = words.texts();
  ScriptCall call{texts.empty() ? nullptr : scheduler_submitted_by(texts[0])};
  auto file = texts.begin();
  if (call.scheduler != nullptr) {
    file += 1 + static_cast<std::ptrdiff_t>(call.scheduler->script->count_options({file + 1, texts.end()}));
    call.options = {texts.begin() + 1, file};
    if (file != texts.end() && *file == "--") ++file;
  }
  if (file == texts.end())
    words.fail(
        "no job script is named; name one, or give trawl the command that trains, as in 'trawl run -- "
        "python train.py'");
  call.file = items[file - texts.begin()];
  call.arguments = {file + 1, texts.end()};
  return call;
}

bool is_job_script(const fs::path& file) {
  const std::string ending = lower_case(file.extension().string());
  const auto is_its_ending = [&](const auto* traits) { return is_one_of(ending, traits->script_endings); };
  if (is_one_of(ending, kJobScriptEndings) || std::ranges::any_of(scheduler::all_schedulers(), is_its_ending))
    return true;
  if (is_one_of(ending, Strings{".yaml", ".yml", ".json", ".py"})) return false;
  std::string text = start_of_file(file);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text.starts_with("#!") || !schedulers_of_script(text).empty();
}

std::optional<Strings> script_in_command(const Strings& command) {
  if (command.empty()) return std::nullopt;
  if (scheduler_submitted_by(command[0]) != nullptr) return command;
  const bool has_shell = command.size() > 1 && is_one_of(command[0], Strings{"bash", "sh"});
  const Strings words(command.begin() + (has_shell ? 1 : 0), command.end());
  if ((!has_shell && !contains(words[0], "/")) || !is_job_script(words[0]) ||
      schedulers_of_script(start_of_file(words[0])).empty())
    return std::nullopt;
  return words;
}

std::string read_script_text(const fs::path& file) {
  const std::string name = fs::proximate(file);
  std::string text = read_written_file(name, "a job script", kLargestJobScript);
  const auto refuse = [&](std::size_t offset, std::string_view cause, const std::string& remedy) {
    throw BadInput(
        fmt::format("{}:{}: the script {}, which neither bash nor a scheduler accepts; {}", name,
                    1 + std::count(text.begin(), text.begin() + static_cast<std::ptrdiff_t>(offset), '\n'),
                    cause, remedy));
  };
  const auto by_sed = [&](std::string_view edit) {
    return fmt::format("fix it with: sed -i '{}' {}", edit, shell_quote(name));
  };
  if (const auto at = text.find('\0'); at != std::string::npos)
    refuse(at, "is in UTF-16 or holds a NUL character", "save it as UTF-8");
  const auto windows_end = text.find("\r\n");
  if (text.starts_with(kByteOrderMark)) {
    windows_end == std::string::npos
        ? refuse(0, "starts with a byte order mark", by_sed(R"(1s/^\xEF\xBB\xBF//)"))
        : refuse(0, "has a byte order mark and Windows line ends", by_sed(R"(1s/^\xEF\xBB\xBF//; s/\r$//)"));
  }
  if (windows_end != std::string::npos)
    refuse(windows_end, "has Windows line ends (CRLF)", by_sed(R"(s/\r$//)"));
  if (text.ends_with('\r') || (contains(text, "\r") && !contains(text, "\n")))
    refuse(text.find('\r'), "ends its lines with carriage returns", by_sed(R"(s/\r/\n/g)"));
  if (std::ranges::all_of(lines_of(text), [](const std::string& line) { return line.starts_with('#'); }))
    throw BadInput(fmt::format("{}: the script has no commands, so there is nothing to measure", name));
  check_interpreter(text, name);
  return text;
}

std::vector<const scheduler::Traits*> schedulers_of_script(const std::string& text) {
  std::vector<const scheduler::Traits*> found;
  for (const auto& line : lines_of(text)) {
    const scheduler::Traits* traits = scheduler::scheduler_of_directive(line);
    if (traits != nullptr && !is_one_of(traits, found)) found.push_back(traits);
  }
  return found;
}

}  // namespace trawl::spec
