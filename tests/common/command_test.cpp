#include "common/trial/command.h"

#include "common/text/placeholders.h"
#include "tests/support.h"

namespace trawl {
namespace {

TEST(TrialCommand, AVariantReplacesTheCommandButNotTheTrialsOwnVariables) {
  const LaunchRules rules{.launcher = launcher::kTorchrun,
                          .variants = {{.parameter = "impl",
                                        .value = "fast",
                                        .command = {"fast.sh"},
                                        .env = {{"A", "variant"}, {"B", "variant"}}}}};
  const Variant fast = variant_for({"slow.sh"}, rules, {.params = {{"impl", "fast"}}, .env = {{"A", "own"}}});
  EXPECT_THAT(fast.command, ElementsAre("fast.sh"));
  EXPECT_EQ(fast.env, (Environment{{"A", "own"}, {"B", "variant"}}));
  EXPECT_EQ(fast.launcher, launcher::kTorchrun);
  EXPECT_THAT(variant_for({"slow.sh"}, rules, {.params = {{"impl", "slow"}}}).command,
              ElementsAre("slow.sh"));
}

TEST(TrialCommand, TheShapeOfTheJobFillsItsPlaceholders) {
  const TrialConfig config{.gpu = "a100", .resources = {.nodes = 2, .gpus_per_node = 4, .ranks_per_node = 3}};
  EXPECT_THAT(fill_command({"{{ranks}}", "{{nodes}}", "{{gpus_per_node}}", "{{ranks_per_node}}", "{{mode}}"},
                           placeholder_values(config, Mode::kNoop)),
              ElementsAre("6", "2", "4", "3", "noop"));
}

}  // namespace
}  // namespace trawl
