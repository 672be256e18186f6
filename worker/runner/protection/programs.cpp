#include "worker/runner/protection/programs.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <fstream>

#include "common/protocol.h"
#include "worker/runner/protection/launchers.h"

namespace trawl::protection {
namespace {

// As much as the kernel reads of a script's first line.
constexpr std::size_t kLongestFirstLine = 255;
const std::map<std::string, std::string> kContainerRuntimes = {{"apptainer", "APPTAINER"},
                                                               {"singularity", "SINGULARITY"}};

// From a list with `separator` between its items.
void drop_item(Environment& environment, const std::string& list, const std::string& item,
               char separator = ':') {
  if (!environment.contains(list)) return;
  Strings items = split(environment[list], separator);
  if (std::erase(items, item) == 0) return;
  environment[list] = join(items, {&separator, 1});
  if (items.empty()) environment.erase(list);
}

void append_item(Environment& environment, const std::string& list, const std::string& item,
                 char separator = ':') {
  drop_item(environment, list, item, separator);
  std::string& items = environment[list];
  items += items.empty() ? item : separator + item;
}

// The kernel would look for the interpreter among the real files, and give the script its copy's name.
void start_interpreter(Program& program, const View& view, const Entry& script) {
  std::string line(kLongestFirstLine, '\0');
  std::ifstream(view.for_tracer(script)).read(line.data(), std::ssize(line));
  if (!line.starts_with("#!") || ::access(view.for_tracer(script).c_str(), X_OK) != 0) return;
  line = trim(line.substr(2, line.find_first_of(std::string_view("\n\0", 2)) - 2));
  const std::size_t space = line.find_first_of(" \t");
  Strings words = {line.substr(0, space)};
  const Entry interpreter = view.find(words[0]);
  if (!interpreter.exists() || (!script.is_detour && !interpreter.is_detour)) return;
  if (space != std::string::npos) words.push_back(trim(line.substr(space)));
  words.push_back(program.path);
  if (!program.arguments.empty())
    words.insert(words.end(), program.arguments.begin() + 1, program.arguments.end());
  program.arguments = words;
  program.path = view.location(interpreter);
}

// -I and -E would shut the reporter out. Dropping the variables that they ignore has the same effect.
void let_reporter_into_python(Strings& arguments, Environment& environment) {
  std::vector<std::string*> isolating;
  for (auto word = arguments.begin() + 1; word != arguments.end() && word->starts_with('-') && *word != "-m";
       ++word) {
    // Tools ask an interpreter about itself in this way.
    if (word->ends_with('c')) return;
    if (word->find_first_not_of("IEBOPsuvqb", 1) == std::string::npos &&
        word->find_first_of("IE") != std::string::npos)
      isolating.push_back(&*word);
  }
  if (isolating.empty()) return;
  for (std::string* word : isolating) {
    std::ranges::replace(*word, 'I', 's');
    std::ranges::replace(*word, 'E', 'u');
  }
  std::erase_if(environment, [](const auto& variable) {
    return variable.first.starts_with("PYTHON") && variable.first != "PYTHONUNBUFFERED";
  });
}

void keep_reporter(const std::string& name, Strings& arguments, Environment& environment,
                   const Policy& policy) {
  if (!environment.contains(protocol::kVersionVariable)) environment.merge(Environment(policy.variables));
  if (policy.reporter_folder.empty()) return;
  if (name.starts_with("python") && !arguments.empty()) let_reporter_into_python(arguments, environment);
  drop_item(environment, "PYTHONPATH", policy.reporter_folder);
  std::string& path = environment["PYTHONPATH"];
  path = policy.reporter_folder + (path.empty() ? "" : ":" + path);
}

// The trial's own folders must have the same names inside.
void share_with_container(const std::string& prefix, Environment& environment, const Policy& policy) {
  Strings folders = policy.own_folders;
  folders.insert(folders.end(), {policy.reporter_folder, policy.inherited});
  for (const auto& folder : folders) {
    if (fs::exists(folder) && folder.find_first_of(",:") == std::string::npos)
      append_item(environment, prefix + "_BIND", folder, ',');
  }
  environment[prefix + "_TMPDIR"] = policy.scratch;
}

bool can_load_preload(const Policy& policy, const View& view) {
  struct statvfs disk {};
  return ::statvfs(view.for_tracer(preload_file(policy).string()).c_str(), &disk) == 0 &&
         (disk.f_flag & ST_NOEXEC) == 0;
}

bool is_on_path(const std::string& word, const Environment& environment, const View& view) {
  const auto path = environment.find("PATH");
  const Strings folders =
      path == environment.end() || contains(word, "/") ? Strings{""} : split(path->second, ':');
  return std::ranges::any_of(folders, [&](const std::string& folder) {
    const Entry file = view.find(fs::path(folder) / word);
    return S_ISREG(file.mode()) && (file.mode() & S_IXUSR) != 0;
  });
}

Strings launcher_arguments(const std::string& name, const Strings& arguments, const Environment& environment,
                           Policy policy, const View& view) {
  const Entry here = view.find(".");
  policy.start_in = here.is_detour ? here.path : "";
  return protect_tasks(name, arguments, policy,
                       [&](const std::string& word) { return is_on_path(word, environment, view); });
}

}  // namespace

void prepare_program(Program& program, const Policy& policy, const View& view, int folder) {
  Environment environment = environment_from(program.variables);
  const std::string name = fs::path(program.path).filename();
  const Entry file = view.find(folder, program.path, true);
  for (const std::string& known_as : {name, file.name()})
    check_command(known_as, program.arguments, environment);
  keep_reporter(name, program.arguments, environment, policy);
  if (kContainerRuntimes.contains(name))
    share_with_container(kContainerRuntimes.at(name), environment, policy);
  if (is_launcher(name))
    program.arguments = launcher_arguments(name, program.arguments, environment, policy, view);
  // A launcher hands its variables to processes that no tracer leads to the library.
  drop_item(environment, "LD_PRELOAD", kPreloadPath);
  if (!is_launcher(name) && can_load_preload(policy, view))
    append_item(environment, "LD_PRELOAD", kPreloadPath);
  program.variables = as_variables(environment);

  const std::string given = program.path;
  if (S_ISREG(file.mode())) start_interpreter(program, view, file);
  if (program.path == given && file.is_detour) program.path = view.location(file);
}

}  // namespace trawl::protection
