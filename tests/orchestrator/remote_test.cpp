#include <fcntl.h>

#include "orchestrator/remote/mirror.h"
#include "tests/orchestrator/simulation.h"

namespace trawl::remote {
namespace {

TEST(ShellPath, OnlyALeadingTildeOrVariableIsExpanded) {
  const auto expanded = [](const std::string& typed) {
    return run_command({{"env", "HOME=/my home", "SCRATCH=/s", "sh", "-c", "printf %s " + shell_path(typed)}},
                       60)
        .output;
  };
  EXPECT_EQ(expanded("~/runs"), "/my home/runs");
  EXPECT_EQ(expanded("${SCRATCH}/it's $HOME"), "/s/it's $HOME");
  EXPECT_EQ(expanded("/a b/$(echo c)/*"), "/a b/$(echo c)/*");
}

TEST(MirrorAnswer, HoldsTheWholeRecordsThatTheAskerLacksWithTheResultsFirst) {
  Simulation sweep("stages: [{}]");
  sweep.start(sweep.job());
  const fs::path journal = sweep.folder.controller_journal("lab", 1);
  const std::string whole = read_file(journal);
  std::string torn = "0badc0de {\"type\":";
  File(journal, O_WRONLY | O_APPEND).write(torn);

  Json question = {{"have", Json::object()}, {"sealed", Json::array()}};
  const Json parts = answer_mirror(sweep.folder, question)["parts"];
  ASSERT_EQ(parts.size(), 2);
  EXPECT_THAT(plain_text(parts[0]["text"]), HasSubstr(AttemptStarted::kType));
  EXPECT_EQ(parts[1]["text"], whole);

  for (const Json& part : parts) question["have"][plain_text(part["name"])] = plain_text(part["text"]).size();
  EXPECT_THAT(answer_mirror(sweep.folder, question)["parts"], IsEmpty());
  store::SweepFolder::seal(journal);
  EXPECT_EQ(answer_mirror(sweep.folder, question)["parts"].at(0)["seal"], whole.size());
}

}  // namespace
}  // namespace trawl::remote
