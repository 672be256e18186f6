#include "common/os/subprocess.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "common/os/processes.h"
#include "tests/support.h"

namespace trawl {
namespace {

TEST(Subprocess, ArgumentsAndVariablesArriveAsTheyAre) {
  Command command{{"sh", "-c", R"(printf '%s|' "$@" "$VALUE")", "sh", "\"quoted\"", "", "a b", "$(x)\n"}};
  command.environment["VALUE"] = ":a::b=c";
  EXPECT_EQ(run_command(command, 30).output, "\"quoted\"||a b|$(x)\n|:a::b=c|");
}

TEST(Subprocess, ReportsHowItEnded) {
  const CommandResult failed = run_command({{"sh", "-c", "echo oops >&2; exit 3"}}, 30);
  EXPECT_EQ(failed.status.code, 3);
  EXPECT_EQ(failed.error_message(), "oops");
  EXPECT_EQ(run_command({{"sh", "-c", "kill -SEGV $$"}}, 30).status.signal, SIGSEGV);
  EXPECT_TRUE(run_command({{"sleep", "1000"}}, 0.05).timed_out);
  EXPECT_THAT(run_command({{"no-such-program"}}, 30).error_message(), HasSubstr("not on the PATH"));
}

TEST(Subprocess, SaysWhyAProgramThatIsThereDidNotStart) {
  const TemporaryFolder folder;
  create_once(folder.path() / "script", "#!/no/such/interpreter\n", 0700);
  const CommandResult result = run_command({{folder.path() / "script"}}, 30);
  EXPECT_EQ(result.status.code, kCannotStart);
  EXPECT_THAT(result.error_message(), AllOf(HasSubstr("cannot run"), HasSubstr("No such file")));
  EXPECT_LE(::waitpid(-1, nullptr, WNOHANG), 0) << "it left a zombie";
}

TEST(Subprocess, WhatRunsBeforeTheProgramActsOnItsProcess) {
  const Command command{.arguments = {"sh", "-c", "umask"}, .before_exec = [] { ::umask(0123); }};
  EXPECT_EQ(run_command(command, 30).output, "0123\n");
}

TEST(Subprocess, AReusedPidIsNotTheSameProcess) {
  ProcessIdentity process = ProcessIdentity::current();
  EXPECT_TRUE(process.is_alive());
  --process.birth;
  EXPECT_FALSE(process.is_alive());
}

}  // namespace
}  // namespace trawl
