#include "orchestrator/store/apply.h"
#include "tests/orchestrator/simulation.h"

namespace trawl {
namespace {

const std::string kOneStage = "stages: [{sweep: {size: [1, 2]}}]";

std::string complaint_on_reading(const Simulation& sweep) {
  return complaint_of<Failure>([&] { store::private_database(sweep.folder); });
}

TEST(DamagedStore, ARecordWithoutItsFieldsIsBlamedOnItsJournal) {
  for (const char* type : {"job_planned", "trial_ended"}) {
    const Simulation sweep(kOneStage);
    JournalWriter journal(sweep.folder.journals("lab") / "edited.journal");
    journal.append({{"type", type}});
    journal.flush();
    EXPECT_THAT(complaint_on_reading(sweep), HasSubstr("edited.journal is damaged at byte 39")) << type;
  }
}

TEST(DamagedStore, AFieldThatADecisionLacksHasItsDefault) {
  Simulation sweep(kOneStage);
  store::apply_record(sweep.database, {sweep.sweep.id, "lab"},
                      {{"type", "stage_decided"}, {"stage", 0}, {"time", 1}});
  const auto decision = store::load_stages(sweep.database, {sweep.sweep.id, "lab"}).at(0).decision.value();
  EXPECT_FALSE(decision.skipped);
  EXPECT_THAT(decision.winners, IsEmpty());
}

TEST(DamagedStore, AFieldOfTheWrongKindIsBlamedOnSweepJson) {
  const Simulation sweep(kOneStage);
  for (const Json& repeats : {Json("two"), Json(1e300), Json(std::int64_t{1} << 32)}) {
    Json stored = sweep.sweep;
    stored["stages"][0]["repeats"] = repeats;
    write_file(sweep.folder.spec_file(), dump(stored));
    EXPECT_THAT(complaint_on_reading(sweep), HasSubstr("sweep.json is damaged")) << repeats;
  }
}

TEST(DamagedStore, AFileThatLacksItsNumberIsNamed) {
  for (const std::string name : {"controller-1.seal", "controller-copy.journal"}) {
    const Simulation sweep(kOneStage);
    write_file(sweep.folder.journals("lab") / name, "");
    EXPECT_THAT(complaint_on_reading(sweep), HasSubstr(name + " is damaged"));
  }
}

}  // namespace
}  // namespace trawl
