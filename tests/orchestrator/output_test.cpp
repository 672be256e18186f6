#include <sstream>

#include "orchestrator/output/formats.h"
#include "orchestrator/output/summaries.h"
#include "orchestrator/output/table.h"
#include "tests/orchestrator/made_up_trials.h"
#include "tests/support.h"

namespace trawl::output {
namespace {

std::string one_row_as(const std::string& format, const std::string& text) {
  std::ostringstream out;
  write_table(analysis::rows_of(std::vector<Json>{Json::array({text, 1234.5678})}),
              columns_by_position({"name", ">rate"}), format, out);
  return out.str();
}

TEST(TextTable, AlignsByCharactersAndLeavesOutEmptyColumnsAndControls) {
  Table table({"gpu", "notes", ">rate"});
  table.add({"été", "", "5"});
  table.add({"a\n\x1b", "", "12,000"});
  EXPECT_EQ(table.render(), "gpu    rate\nété       5\na    12,000\n");
}

TEST(TableFormats, ProgramsGetExactFiguresAndPeopleRoundedOnes) {
  EXPECT_EQ(one_row_as("csv", "a"), "name,rate\na,1234.5678\n");
  EXPECT_EQ(Json::parse(one_row_as("json", "a")), Json::parse(R"([{"name": "a", "rate": 1234.5678}])"));
  EXPECT_EQ(one_row_as("md", "a"), "| name | rate |\n|---|--:|\n| a | 1,235 |\n");
}

TEST(TableFormats, WhatAUserWroteStaysText) {
  EXPECT_THAT(one_row_as("csv", "=1+1"), HasSubstr("\n'=1+1,"));
  EXPECT_THAT(one_row_as("csv", R"(a,"b")"), HasSubstr(R"("a,""b""",)"));
  EXPECT_THAT(one_row_as("md", "<b>|_x num_workers"), HasSubstr(R"(&lt;b&gt;\|\_x num_workers)"));
  EXPECT_THAT(one_row_as("latex", R"(50%_\x)"), HasSubstr(R"(50\%\_\textbackslash{}x)"));
}

TEST(BestText, HasATableForEachModeWithRatesMarginsAndSettings) {
  analysis::Best trained{trial_at(1, 64, 1500)}, loaded{trial_at(2, 32, 9000)};
  loaded.mode = Mode::kNoop;
  const std::string text = describe_best({trained, loaded});
  const std::size_t second = text.find("(mode noop)");
  ASSERT_NE(second, std::string::npos) << text;
  EXPECT_THAT(text.substr(0, second), AllOf(HasSubstr("1,500  ±1.0%"), HasSubstr("batch_size=64")));
  EXPECT_THAT(text.substr(second), HasSubstr("9,000"));
  EXPECT_THAT(describe_best({}), HasSubstr("No configuration has won"));
}

}  // namespace
}  // namespace trawl::output
