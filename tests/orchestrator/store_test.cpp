#include <fcntl.h>
#include <sys/stat.h>

#include "orchestrator/store/catch_up.h"
#include "orchestrator/store/schema.h"
#include "tests/orchestrator/simulation.h"

namespace trawl {
namespace {

const std::string kTwoStages = "stages: [{sweep: {x: [1, 2]}}, {gpus: [slow, fast]}]";

Json contents_of(const store::Database& database) {
  Json contents;
  for (const char* table : {"results", "waits", "winners", "jobs", "clusters", "notices"}) {
    database.each(fmt::format("SELECT * FROM {} ORDER BY 1, 2, 3, 4", table), {},
                  [&](const store::Row& row) { contents[table].push_back(row.as_object()); });
  }
  return contents;
}

Json only_row(const store::Database& database, const std::string& sql) {
  Json found;
  database.each(sql, {}, [&](const store::Row& row) { found = row.as_object(); });
  return found;
}

// As if its holder had been stopped for a long time.
control::Lease replace_stalled_holder(const Simulation& run) {
  const std::array<timespec, 2> long_ago{{{1, 0}, {1, 0}}};
  ::utimensat(AT_FDCWD, (run.folder.leases() / "1").c_str(), long_ago.data(), 0);
  return control::Lease::acquire(run.folder.leases()).value();
}

TEST(Store, MigratesStepByStepKeepingTheRowsAndRefusesANewerSchema) {
  store::Database database = store::Database::scratch();
  Strings steps = {"CREATE TABLE t (a); INSERT INTO t VALUES (1)"};
  store::migrate(database, steps);
  steps.emplace_back("ALTER TABLE t ADD b DEFAULT 2");
  store::migrate(database, steps);
  EXPECT_EQ(only_row(database, "SELECT * FROM t"), (Json{{"a", 1}, {"b", 2}}));
  EXPECT_THAT(complaint_of<Failure>([&] { store::migrate(database, {steps[0]}); }), HasSubstr("newer trawl"));
}

TEST(Store, AMigrationThatFailsChangesNothing) {
  store::Database database = store::Database::scratch();
  EXPECT_ANY_THROW(store::migrate(database, {"CREATE TABLE t (a)", "nonsense"}));
  EXPECT_EQ(database.schema_version(), 0);
  EXPECT_TRUE(only_row(database, "SELECT * FROM sqlite_master").is_null());
}

TEST(Store, BuiltAtOnceFromTheJournalsItEqualsOneBuiltAsTheyGrew) {
  Simulation run(kTwoStages);
  run.run_to_the_end([](const auto&) { return 1; });
  EXPECT_EQ(contents_of(run.store.open_database()), contents_of(run.database));
  EXPECT_EQ(run.results().size(), 4);
}

TEST(Store, ReadAtEveryLengthOfEveryJournalItEndsTheSame) {
  Simulation run("stages: [{sweep: {x: [1, 2]}}]");
  run.run_to_the_end([](const auto&) { return 1; });
  const Json expected = contents_of(run.database);
  for (const auto& journal : run.folder.list_journals("lab")) {
    const std::string whole = read_file(journal.path);
    write_file(journal.path, "");
    store::Database database = store::private_database(run.folder);
    File growing(journal.path, O_WRONLY | O_APPEND);
    for (char byte : whole) {
      std::string next(1, byte);
      growing.write(next);
      store::catch_up(database, run.folder);
    }
    EXPECT_EQ(contents_of(database), expected) << journal.path;
  }
}

TEST(Store, BlockedWaitingAndRunningTimeAreKeptApart) {
  Simulation run(kTwoStages);
  run.record(store::AttemptObserved{.job = run.job().plan.job,
                                    .state = store::JobState::kCompleted,
                                    .submitted = 9 * 3600,
                                    .eligible = 11 * 3600,
                                    .started = 11 * 3600 + 1200,
                                    .ended = 11 * 3600 + 1500});
  EXPECT_EQ(only_row(run.database, "SELECT blocked_s, wait_s, run_s FROM waits"),
            (Json{{"blocked_s", 7200}, {"wait_s", 1200}, {"run_s", 300}}));
}

TEST(Store, AControllerThatDiedAfterAnyRecordIsCarriedOnWithTheSameTrials) {
  Simulation run(kTwoStages);
  const fs::path journal = run.folder.controller_journal("lab", 1);
  const std::string whole = read_file(journal);
  for (auto end = whole.find('\n'); end != std::string::npos; end = whole.find('\n', end + 1)) {
    write_file(journal, whole.substr(0, end + 1));
    store::Database database = store::private_database(run.folder);
    control::ClusterJournal ledger(run.folder, "lab", run.lease, database);
    ledger.refresh();
    for (store::Records records; !(records = plan::decide(run.context, ledger.snapshot())).empty();)
      ledger.commit(records);
    EXPECT_EQ(contents_of(database), contents_of(run.database)) << end;
  }
}

TEST(Lease, IsNotTakenFromALiveHolderButAtOnceFromOneThatLetGo) {
  const TemporaryFolder folder;
  const control::Lease first = control::Lease::acquire(folder.path()).value();
  EXPECT_FALSE(control::Lease::acquire(folder.path()));
  first.release();
  EXPECT_TRUE(control::Lease::acquire(folder.path())->follows_release());
  EXPECT_THROW(first.renew(), control::LeaseLost);
}

TEST(Lease, AHolderOnAnotherHostIsTrustedWhileItIsFresh) {
  const TemporaryFolder folder;
  write_file(folder.path() / "4", dump(Json(ProcessIdentity{.host = "login2", .pid = 1})));
  EXPECT_EQ(control::Lease::holder(folder.path())->host, "login2");
  fs::last_write_time(folder.path() / "4", fs::file_time_type::clock::now() - std::chrono::minutes(6));
  EXPECT_EQ(control::Lease::acquire(folder.path())->number(), 5);
}

TEST(Lease, AStalledHolderThatWakesCannotCommit) {
  Simulation run(kTwoStages);
  replace_stalled_holder(run);
  EXPECT_THROW(run.record(store::Notice{"stale"}), control::LeaseLost);
}

TEST(Lease, NothingIsDecidedOnTopOfASealedJournalThatWasDamaged) {
  Simulation run(kTwoStages);
  const fs::path journal = run.folder.controller_journal("lab", 1);
  store::SweepFolder::seal(journal);
  fs::resize_file(journal, 100);
  const control::Lease next = replace_stalled_holder(run);
  EXPECT_THAT(complaint_of<Failure>(
                  [&] { const control::ClusterJournal ledger(run.folder, "lab", next, run.database); }),
              HasSubstr("is damaged"));
}

TEST(Lease, WhatAStalledHolderWroteTooLateIsTakenOutOfADatabaseThatHadIt) {
  Simulation run(kTwoStages);
  run.start(run.job());
  const Json before = contents_of(run.database);
  const fs::path journal = run.folder.controller_journal("lab", 1);
  const auto sealed_at = fs::file_size(journal);
  run.record(store::Notice{"stale"});
  // The successor measured the journal before that record, and its seal shows up only now.
  write_file(fs::path(journal).replace_extension(".seal"), std::to_string(sealed_at));
  EXPECT_NE(contents_of(run.database), before);
  store::catch_up(run.database, run.folder);
  EXPECT_EQ(contents_of(run.database), before);
}

}  // namespace
}  // namespace trawl
