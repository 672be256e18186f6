#include "orchestrator/analysis/results/catalogue.h"

#include <set>

#include "common/text/text.h"
#include "tests/support.h"

namespace trawl::analysis {
namespace {

TEST(Catalogue, ExplainsEveryFlagAndNoOther) {
  Strings declared, explained;
  for (const auto& line : lines_of(read_file(fs::path(TRAWL_SOURCE) / "common/trial/flags.h"))) {
    if (line.starts_with("inline constexpr")) declared.push_back(split(line, '"').at(1));
  }
  for (const auto& [flag, info] : known_flags()) {
    if (!info.explanation.empty()) explained.push_back(flag);
  }
  EXPECT_THAT(declared, testing::Contains("wide_interval"));
  EXPECT_THAT(explained, testing::UnorderedElementsAreArray(declared))
      << "see docs/reference/measurements.md";
}

TEST(Catalogue, AFlagsRemedyFollowsItsMeaningAndAnUnknownFlagIsANote) {
  EXPECT_EQ(flag_info("runs_differ").explanation,
            "some of its runs were far slower than the others, and are left out of its rate; ask for a node "
            "of your own, or expect a real job to be slower");
  EXPECT_EQ(flag_info("runs_differ").kind, FlagKind::kDoubt);
  EXPECT_EQ(flag_info("from_a_later_release").kind, FlagKind::kNote);
}

TEST(Catalogue, EachMeasurementIsListedOnceWithAUnitThatTheReportCanFormat) {
  std::set<std::string> names;
  for (const MeasurementInfo& known : known_measurements()) {
    EXPECT_TRUE(names.insert(known.name).second) << known.name;
    EXPECT_THAT(known.unit, testing::AnyOf("number", "seconds", "wait", "share", "bytes", "bytes/s"))
        << known.name;
  }
  EXPECT_TRUE(names.contains("gpu_memory"));
}

}  // namespace
}  // namespace trawl::analysis
