// The reporter's copy of the protocol's tables is written from here.
#include <fmt/format.h>

#include "common/json.h"
#include "common/os/subprocess.h"
#include "common/protocol.h"
#include "tests/support.h"

namespace trawl {
namespace {

std::string python_list(const char* name, const auto& words) {
  std::string text = fmt::format("\n{} = [\n", name);
  for (const char* word : words) text += fmt::format("    {},\n", dump(Json(word)));
  return text + "]\n";
}

TEST(PythonTables, AreThoseOfTheProtocol) {
  const std::string expected =
      R"("""Generated from common/protocol.h by tests/common/python_tables_test.cpp. Change it there.""")"
      "\n" +
      python_list("MODES", names_of(Mode{})) + python_list("RANK_VARIABLES", protocol::kRankVariables) +
      python_list("ALLOCATION_FAILED", protocol::kAllocationFailed);
  const fs::path file = fs::path(TRAWL_SOURCE) / "worker/python/src/trawl/tables.py";
  if (environment_variable("TRAWL_REGENERATE")) write_file(file, expected);
  EXPECT_EQ(read_file(file), expected) << "run this test with TRAWL_REGENERATE=1, and build again";
}

}  // namespace
}  // namespace trawl
