#include "common/subprocess.h"

#include <csignal>

#include "common/processes.h"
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
  EXPECT_EQ(failed.complaint(), "oops");
  EXPECT_EQ(run_command({{"sh", "-c", "kill -SEGV $$"}}, 30).status.signal, SIGSEGV);
  EXPECT_TRUE(run_command({{"sleep", "1000"}}, 0.05).timed_out);
  EXPECT_THAT(run_command({{"no-such-program"}}, 30).complaint(), HasSubstr("not on the PATH"));
}

TEST(Subprocess, AReusedPidIsNotTheSameProcess) {
  ProcessIdentity process = ProcessIdentity::current();
  EXPECT_TRUE(process.is_alive());
  --process.birth;
  EXPECT_FALSE(process.is_alive());
}

}  // namespace
}  // namespace trawl
