// A user's job script. Every scheduler's reader gets every input.
#include "orchestrator/analysis/script/shell_commands.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "tests/fuzz/targets.h"

namespace trawl::fuzz {
namespace {

void parse_job_script(const std::string& text) {
  for (const analysis::ShellCommand& command : analysis::shell_commands(text)) {
    for (const analysis::ShellWord& word : command.words)
      require(!word.typed.empty() && word.typed.back().end <= text.size(), "a word lies in its script");
  }
  for (const scheduler::Traits* traits : scheduler::all_schedulers()) {
    if (traits->script == nullptr) continue;
    scheduler::JobRequest wanted = traits->script->read({"job.sh", text});
    require(wanted.nodes > 0 && wanted.tasks_per_node > 0, "a job has a task");
    wanted.time = 3600;
    wanted.mem_per_node = std::int64_t{3} << 30;
    const scheduler::JobRequest written =
        traits->script->read({"job.sh", traits->script->rewrite({"job.sh", text}, wanted)});
    require(written.time == wanted.time, "a rewritten script has the time that was wanted");
  }
}

}  // namespace

Targets job_script_targets() { return {{"job-script", parse_job_script}}; }

}  // namespace trawl::fuzz
