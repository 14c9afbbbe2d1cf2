#pragma once

#include <veloc.h>

#include "workspace.hpp"

namespace perdure::drop_in_test {

/// A job of one process, with `data` as region 0 of the series "heat".
class SingleProcess : public testing::Test {
 protected:
  void TearDown() override {
    printed_by([] { VELOC_Finalize(1); });
    place.remove();
  }

  virtual std::string mode() const { return "thread"; }

  /// Initializes, as `id`, with those settings.
  void start(const std::string& settings, unsigned id = 0) {
    place.configure("mode = " + mode() + '\n' + settings);
    ASSERT_DONE(VELOC_Init_single(id, place.settings_file().c_str()));
  }
  void start() { start(place.both_tiers()); }

  void relaunch(const std::string& settings, unsigned id = 0) {
    ASSERT_DONE(VELOC_Finalize(1));
    start(settings, id);
  }
  void relaunch() { relaunch(place.both_tiers()); }

  void protect_data() { ASSERT_DONE(VELOC_Mem_protect(0, data.data(), data.size(), 8)); }

  /// Writes data_for(version) as each of those versions, and waits for the flushes.
  void save(std::initializer_list<int> versions) {
    for (const int version : versions) {
      data = data_for(version);
      protect_data();
      ASSERT_DONE(VELOC_Checkpoint("heat", version));
    }
    ASSERT_DONE(VELOC_Checkpoint_wait());
  }

  /// Whether restarting from that version succeeds and gives what save wrote.
  bool restores(int version) {
    data.assign(default_words, 0);
    protect_data();
    return VELOC_Restart("heat", version) == VELOC_SUCCESS && data == data_for(version);
  }

  const Workspace place = Workspace::create();
  Data data = Data(default_words);
};

/// The same, for tests that run once in each mode.
class InEachMode : public SingleProcess, public testing::WithParamInterface<std::string> {
 protected:
  std::string mode() const override { return GetParam(); }
};

}  // namespace perdure::drop_in_test

#define RUN_IN_EACH_MODE(suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(Mode, suite, testing::Values("sync", "thread", "async"), \
                           [](const auto& test) { return test.param; })
