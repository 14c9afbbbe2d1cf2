#include "store_fixture.hpp"

namespace perdure::test {
namespace {

/// Versions whose one region is their number, and a deserializer that refuses `poisoned`.
class Rejecting : public StoreTest {
 protected:
  Checkpointer open(const Options& options = {}) {
    Checkpointer run{"run", options};
    run.protect("step", step);
    run.protect_serialized(
        "mesh", [](std::ostream&) {},
        [&](std::istream&) {
          if (step == poisoned) throw std::domain_error("the mesh is tangled");
        });
    return run;
  }

  void write(std::initializer_list<int> versions, const Options& options = {}) {
    Checkpointer run = open(options);
    for (const int version : versions) {
      run.checkpoint(step = version);
      run.wait();
    }
    run.close();
  }

  void fail_to_restore(int times) {
    for (; times > 0; --times) EXPECT_THROW(open().restore(), std::domain_error);
  }

  int step = 0;
  int poisoned = -1;
};

TEST_F(Rejecting, RestoringAgainGivesTheVersionBeforeAndThenAnError) {
  write({1, 2});
  Checkpointer run = open();
  EXPECT_EQ(run.restore(), 2);
  run.reject("too hot");
  testing::internal::CaptureStderr();
  EXPECT_EQ(run.restore(), 1);
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::HasSubstr("version 2 of run is passed over, since it was rejected (too hot)"));
  run.reject();
  step = 0;
  EXPECT_THAT([&] { run.restore(); }, fails_with(PERDURE_ERROR_DAMAGED, "passed over"));
  EXPECT_EQ(step, 0);
}

TEST_F(Rejecting, ARejectedVersionIsStillRestoredByNumberAndStaysRejected) {
  write({1, 2});
  Checkpointer run = open();
  run.select();
  run.reject();
  EXPECT_EQ(open().restore(2), 2);
  EXPECT_EQ(open().restore(), 1);
}

TEST_F(Rejecting, ThereMustBeAVersionToReject) {
  Checkpointer run = open();
  EXPECT_EQ(run.restore(), std::nullopt);
  EXPECT_THAT([&] { run.reject(); }, fails_with(PERDURE_ERROR_WRONG_STATE, "no version"));
}

TEST_F(Rejecting, AVersionWhoseDeserializerThrewCanBeRejectedAtOnce) {
  write({1, poisoned = 2});
  Checkpointer run = open();
  EXPECT_THROW(run.restore(), std::domain_error);
  run.reject();
  EXPECT_EQ(run.restore(), 1);
}

TEST_F(Rejecting, ThreeFailuresCountOnlyInARow) {
  write({1, poisoned = 2});
  fail_to_restore(2);
  poisoned = -1;
  EXPECT_EQ(open().restore(), 2);
  poisoned = 2;
  fail_to_restore(3);
  EXPECT_EQ(open().restore(), 1);

  poisoned = -1;
  EXPECT_EQ(open().restore(2), 2);
  EXPECT_EQ(open().restore(), 2);
}

TEST_F(Rejecting, SelectingOrRestoringAPartDoesNotResetTheCount) {
  write({1, poisoned = 2});
  for (int launch = 0; launch < 3; ++launch) {
    Checkpointer run = open();
    EXPECT_EQ(run.select(), 2);
    EXPECT_EQ(run.restore_only({"step"}), 2);
    EXPECT_THROW(run.restore(), std::domain_error);
    run.close();
  }
  EXPECT_EQ(open().restore(), 1);
}

TEST_F(Rejecting, RetentionKeepsItAndDoesNotCountIt) {
  const Options two = Options().set("max_versions", "2");
  write({1, 2}, two);
  Checkpointer run = open(two);
  run.select();
  run.reject();
  run.close();
  write({3}, two);
  EXPECT_EQ(open().restore(1), 1);
  write({4, 5}, two);
  EXPECT_EQ(open().restore(3), std::nullopt);
  EXPECT_EQ(open().restore(2), 2);
}

TEST_F(Rejecting, TheJobThatWroteItToARamScratchKeepsItAndTheVersionBefore) {
  const Options in_ram =
      Options().set("persistent", "none").set("scratch", staging).set("scratch_versions", "2");
  Checkpointer run = open(in_ram);
  for (const int version : {1, 2}) run.checkpoint(step = version);
  run.wait();
  EXPECT_EQ(run.restore(), 2);
  run.reject();
  run.begin(3);
  run.add_all();
  run.abort();
  EXPECT_EQ(run.restore(), 1);
  for (const int version : {3, 4, 5}) {
    run.checkpoint(step = version);
    run.wait();
  }
  run.close();
  EXPECT_EQ(open(in_ram).restore(3), std::nullopt);
  EXPECT_EQ(open(in_ram).restore(2), 2);
}

TEST_F(Rejecting, AFullRamScratchGivesUpOtherVersionsButNotIt) {
  const Options in_ram =
      Options().set("persistent", "none").set("scratch", staging).set("staging_size", "4MiB");
  std::vector<char> ballast(100'000);
  Checkpointer run = open(in_ram);
  run.protect("ballast", ballast);
  const auto write_up_to = [&](int last) {
    while (step < last) {
      run.checkpoint(++step);
      run.wait();
    }
  };
  write_up_to(50);
  for (const int version : {50, 49}) {
    EXPECT_EQ(run.restore(), version);
    run.reject();
  }
  EXPECT_EQ(run.restore(), 48);
  step = 50;
  write_up_to(100);
  EXPECT_EQ(run.restore(48), std::nullopt);
  for (const int version : {49, 50}) EXPECT_EQ(run.restore(version), version);
}

TEST_F(Rejecting, TheSameNumberWrittenAnewIsTaken) {
  write({1, 2});
  Checkpointer run = open();
  run.select();
  run.reject();
  run.checkpoint(2);
  run.close();
  EXPECT_EQ(open().restore(), 2);
}

}  // namespace
}  // namespace perdure::test
