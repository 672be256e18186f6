#include "worker/runner/protection/launchers.h"

#include <fmt/format.h>

#include "common/protocol.h"
#include "common/trial/launch_rules.h"
#include "worker/runner/protection/errors.h"

namespace trawl::protection {
namespace {

const Strings kScriptEndings = {".sh", ".bash", ".py", ".sbatch", ".slurm", ".pbs"};
const Strings kJobChanges = {"requeue", "requeuehold", "update", "hold", "release", "suspend"};

// Options with a value in the next word. If one is missing here, its value is taken for the program, and the
// launcher then rejects trawl's own option: the trial fails, and nothing runs unprotected.
const Strings kSrunValueOptions = split(
    "-A -b -B -c -C -d -D -e -G -i -J -L -m -M -n -N -o -p -q -r -S -t -T -w -x --account --chdir --comment "
    "--constraint --container --container-image --container-mounts --cores-per-socket --cpu-bind --cpu_bind "
    "--cpus-per-gpu --cpus-per-task --distribution --error --exclude --export --gpu-bind --gpus "
    "--gpus-per-node --gpus-per-task --gres --hint --input --job-name --jobid --mem --mem-bind --mem-per-cpu "
    "--mem-per-gpu --mpi --network --nodelist --nodes --ntasks --ntasks-per-core --ntasks-per-gpu "
    "--ntasks-per-node --ntasks-per-socket --open-mode --output --partition --qos --relative --signal "
    "--threads-per-core --time --wait",
    ' ');
// The MPIs share few options. For any other, the next word is a value unless it is a program.
const Strings kMpiValueOptions = split(
    "-x -n -np --np -H -host --host -hosts --hosts -f -hostfile --hostfile "
    "-bootstrap-exec -launcher -launcher-exec -bootstrap",
    ' ');
const Strings kMpiPairOptions = {"-mca",      "--mca",     "-gmca", "--gmca",
                                 "--prtemca", "--pmixmca", "-env",  "-genv"};
// The launcher's own daemons would write these files. Without them the output goes to the trial's log.
const Strings kOutputOptions = {
    "-o", "-e", "--output", "--error", "--output-filename", "-outfile-pattern", "-errfile-pattern"};
// These name programs in a way that cannot be followed.
const Strings kOtherProgramOptions = {"--multi-prog", "--task-prolog", "--task-epilog",
                                      "-configfile",  "--configfile",  "--app"};

bool is_option(const std::string& word) { return word.size() > 1 && word.starts_with('-'); }

// How many words follow the option at `at` as its value.
std::size_t count_values(bool is_srun, const Strings& words, std::size_t at,
                         const std::function<bool(const std::string&)>& is_program) {
  const std::string& option = words[at];
  if (contains(option, "=") || option == "--" || at + 1 == words.size()) return 0;
  if (is_srun) return is_one_of(option, kSrunValueOptions) ? 1 : 0;
  if (is_one_of(option, kMpiPairOptions)) return contains(words[at + 1], "=") ? 1 : 2;
  if (is_one_of(option, kMpiValueOptions)) return 1;
  return is_option(words[at + 1]) || is_program(words[at + 1]) ? 0 : 1;
}

bool sends_output_to_file(bool is_srun, const std::string& option) {
  const std::string name =
      is_srun && !option.starts_with("--") ? option.substr(0, 2) : option.substr(0, option.find('='));
  return is_one_of(name, kOutputOptions) && (is_srun || name.size() > std::size("--output"));
}

}  // namespace

const Strings& forbidden_programs() {
  static const Strings names = {"sbatch", "salloc", "scancel", "qsub", "qdel", "qrerun", "bsub", "docker"};
  return names;
}

const Strings& launcher_programs() {
  static const Strings names = {launcher::kSrun, launcher::kMpiexec, "mpirun", "aprun", "pbsdsh"};
  return names;
}

// Also mpiexec.hydra and mpirun.openmpi, but not the user's own srun.sh.
bool is_launcher(const std::string& name) {
  return is_one_of(name.substr(0, name.find('.')), launcher_programs()) &&
         !is_one_of(fs::path(name).extension(), kScriptEndings);
}

void check_command(const std::string& name, const Strings& arguments, const Environment& environment) {
  if (name == "docker") {
    throw NotRun(
        "a trial may not run docker, whose containers trawl cannot keep from changing your files. Use "
        "Apptainer, or accept the risk with 'protect: false' under workload.reporter");
  }
  const bool changes_job = name == "scontrol" && std::ranges::any_of(arguments, [](const std::string& word) {
                             return is_one_of(lower_case(word), kJobChanges);
                           });
  const bool asks_for_job = name == launcher::kSrun && !environment.contains("SLURM_JOB_ID") &&
                            !environment.contains("SLURM_JOBID");
  if (is_one_of(name, forbidden_programs()) || changes_job || asks_for_job) {
    const auto line = environment.find(protocol::kScriptLineVariable);
    throw NotRun(fmt::format("{}, so {}{} was not run. Give trawl the {} that does the training",
                             kMayNotSubmit, name, line == environment.end() ? "" : " on line " + line->second,
                             line == environment.end() ? "command" : "job script"));
  }
}

Strings protect_tasks(const std::string& name, const Strings& arguments, const Policy& policy,
                      const std::function<bool(const std::string&)>& is_program) {
  const bool is_srun = name == launcher::kSrun;
  const Strings protecting = protecting_words(policy);
  Strings changed;
  // Several programs may be launched together, with a colon between them.
  bool has_program = true;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const std::string& word = arguments[at];
    if (has_program) {
      has_program = at > 0 && word != ":";
      changed.push_back(word);
    } else if (!is_option(word)) {
      has_program = word != ":";
      // A site's script of the same name may have been here already.
      if (has_program && word != protecting[0]) std::ranges::copy(protecting, std::back_inserter(changed));
      changed.push_back(word);
    } else if (is_one_of(word.substr(0, word.find('=')), kOtherProgramOptions)) {
      throw NotRun(fmt::format(
          "trawl cannot protect what '{} {}' starts. Leave that option out, or accept the risk with "
          "'protect: false' under workload.reporter",
          name, word));
    } else {
      const std::size_t end =
          std::min(arguments.size(), at + 1 + count_values(is_srun, arguments, at, is_program));
      for (; at < end; ++at) {
        if (!sends_output_to_file(is_srun, word)) changed.push_back(arguments[at]);
      }
      --at;
    }
  }
  return changed;
}

}  // namespace trawl::protection
