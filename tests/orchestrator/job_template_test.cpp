#include "orchestrator/spec/site/job_template.h"

#include <rapidcheck.h>

#include "common/os/subprocess.h"
#include "tests/support.h"

namespace trawl {
namespace {

TEST(JobTemplate, QuotesByPlaceAndLeavesOutWhatIsEmpty) {
  const std::string text =
      "{{! note }} \n#SBATCH -A {{account}}\n{{#qos}}\n#SBATCH -q "
      "{{qos}}\n{{/qos}}\n{{^qos}}\nnone\n{{/qos}}\necho {{account}}\n{{#setup}}\n{{{.}}}\n{{/setup}}\n";
  EXPECT_EQ(spec::render_job_template(text, {.account = "it's \"a\" #lab", .setup = {"a | b", "c"}}),
            "#SBATCH -A \"it's \\\"a\\\" #lab\"\nnone\necho 'it'\\''s \"a\" #lab'\na | b\nc\n");
}

TEST(JobTemplate, MistakesAreLocated) {
  const auto mistake = [](const std::string& body) {
    return complaint_of([&] { spec::check_job_template("#!/bin/bash\n" + body, "t.sh"); });
  };
  EXPECT_EQ(mistake("x {{acount}}"),
            "t.sh:2:3: unknown template variable 'acount'; the closest is 'account'");
  EXPECT_THAT(mistake("{{#qos}}"), HasSubstr("t.sh:2:1: the section 'qos' is never closed"));
  EXPECT_THAT(mistake("{{/qos}}"), HasSubstr("no section"));
  EXPECT_THAT(mistake("{{qos"), HasSubstr("never closed"));
  EXPECT_THAT(mistake("echo"), HasSubstr("never starts the trials"));
  EXPECT_EQ(mistake("exec {{run}}"), "");
}

TEST(JobTemplate, AnyTextReachesTheShellAsItWas) {
  EXPECT_TRUE(rc::check([] {
    const auto word =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a '\"\\$`()\n*;#~=!{}é")));
    RC_ASSERT(run_command({{"bash", "-c", "printf %s " + spec::shell_quote(word)}}, 30).output == word);
  }));
}

}  // namespace
}  // namespace trawl
