#include <stdexcept>
#include <veloc.hpp>

#include "single_process.hpp"

namespace perdure::drop_in_test {
namespace {

using testing::ElementsAre;

class CppApi : public InEachMode {
 protected:
  void SetUp() override {
    place.configure("mode = " + mode() + '\n' + place.both_tiers());
    client = veloc::get_client(0U, place.settings_file());
    ASSERT_TRUE(client->is_initialized());
  }

  /// The deserializer reads to the end of its stream.
  bool protect_text(int id, std::string& text) const {
    return client->mem_protect(
        id, [&text](std::ostream& stream) { stream << text; },
        [&text](std::istream& stream) {
          text.assign(std::istreambuf_iterator<char>(stream), {});
          return true;
        });
  }

  veloc::client_t* client = nullptr;
};
RUN_IN_EACH_MODE(CppApi);

TEST_P(CppApi, BothApisShareOneClient) {
  EXPECT_EQ(veloc::get_client(5U, "ignored"), client);
  data = data_for(1);
  protect_data();
  ASSERT_TRUE(client->checkpoint("heat", 1));
  ASSERT_TRUE(client->checkpoint_wait());
  EXPECT_TRUE(client->checkpoint_finished());
  EXPECT_TRUE(client->cleanup("heat"));
  EXPECT_TRUE(restores(1));
}

TEST_P(CppApi, SelectionsSeriesAndFilesWorkAsInC) {
  int first = 1;
  int second = 2;
  ASSERT_TRUE(client->mem_protect(1, &first, 1, sizeof first, "own"));
  ASSERT_TRUE(client->mem_protect(2, &second, 1, sizeof second, "own"));
  ASSERT_TRUE(client->checkpoint_begin("own", 1));
  ASSERT_TRUE(client->checkpoint_mem(VELOC_CKPT_SOME, {1, 2}));
  write_file(client->route_file(place.disk / "x"), "text");
  ASSERT_TRUE(client->checkpoint_end(true));

  first = second = 0;
  ASSERT_TRUE(client->mem_unprotect(1, "own"));
  ASSERT_TRUE(client->restart_begin("own", client->restart_test("own", 0)));
  EXPECT_EQ(client->recover_size(1), sizeof first);
  ASSERT_TRUE(client->recover_mem(VELOC_RECOVER_REST, {1}));
  EXPECT_EQ(read_file(client->route_file(place.disk / "x")), "text");
  EXPECT_TRUE(client->restart_end(true));
  EXPECT_EQ(first, 0);
  EXPECT_EQ(second, 2);
  ASSERT_TRUE(client->mem_clear("own"));
  EXPECT_ERROR_RESULT(client->mem_unprotect(2, "own"), false, "not protected");
}

TEST_P(CppApi, EachDeserializerSeesOnlyItsOwnBytes) {
  std::vector<std::string> texts{"first", "", std::string(3 << 20, 'x')};
  const std::vector<std::string> saved = texts;
  for (int id = 0; id < 3; ++id) ASSERT_TRUE(protect_text(id, texts[id]));
  ASSERT_TRUE(client->checkpoint("heat", 1));
  for (std::string& text : texts) text = "changed";
  ASSERT_TRUE(client->restart("heat", 1));
  EXPECT_TRUE(texts == saved);
}

TEST_P(CppApi, ASerializerMaySeekInItsStream) {
  const auto patched = [](std::ostream& stream) { (stream << "?body").seekp(0) << '4'; };
  ASSERT_TRUE(client->mem_protect(0, patched, {}));
  ASSERT_TRUE(client->checkpoint("heat", 1));
  EXPECT_ERROR_RESULT(client->restart("heat", 1), false, "no deserializer");
  std::string text;
  ASSERT_TRUE(protect_text(0, text));
  ASSERT_TRUE(client->restart("heat", 1));
  EXPECT_EQ(text, "4body");
}

TEST_P(CppApi, AFailedSerializerCostsOnlyThatVersion) {
  save({1});
  ASSERT_TRUE(client->mem_protect(1, [](std::ostream&) { throw std::logic_error("torn"); }, {}));
  EXPECT_ERROR_RESULT(client->checkpoint("heat", 2), false, "torn");
  ASSERT_TRUE(client->mem_protect(1, [](std::ostream& out) { out.setstate(out.badbit); }, {}));
  EXPECT_ERROR_RESULT(client->checkpoint("heat", 3), false, "left the stream failed");
  EXPECT_EQ(client->restart_test("heat", 0), 1);
  ASSERT_TRUE(client->mem_unprotect(1));
  save({4});
  EXPECT_TRUE(restores(4));
}

TEST_P(CppApi, ADeserializerFailsTheRestartByRefusingOrThrowing) {
  save({1});
  ASSERT_TRUE(client->mem_protect(0, {}, [](std::istream&) { return false; }));
  EXPECT_ERROR_RESULT(client->restart("heat", 1), false, "its deserializer refused it");
  ASSERT_TRUE(client->mem_protect(0, {}, [](std::istream&) -> bool { throw 1; }));
  EXPECT_ERROR_RESULT(client->restart("heat", 1), false, "cannot restore region 0");
}

TEST_P(CppApi, ASerializerCannotCallTheClient) {
  int result = VELOC_SUCCESS;
  ASSERT_TRUE(client->mem_protect(0, [&](std::ostream&) { result = VELOC_Finalize(1); }, {}));
  EXPECT_ERROR_RESULT(client->checkpoint("heat", 1), true, "still in progress");
  EXPECT_EQ(result, VELOC_FAILURE);
}

TEST_P(CppApi, TheObserverHearsOfEachCheckpointTakenAndMayCallTheClient) {
  std::vector<std::string> heard;
  ASSERT_TRUE(
      client->register_observer(VELOC_OBSERVE_CKPT_END, [&](const std::string& name, int version) {
        EXPECT_TRUE(client->checkpoint_wait());
        heard.push_back(name + std::to_string(version));
      }));
  save({1});
  ASSERT_TRUE(client->checkpoint_begin("heat", 2));
  ASSERT_TRUE(client->checkpoint_end(false));
  save({3});
  EXPECT_THAT(heard, ElementsAre("heat1", "heat3"));
  EXPECT_ERROR_RESULT(client->register_observer(1, {}), false, "not an event");
}

TEST_P(CppApi, AnObserverThatThrowsDoesNotUndoTheCheckpoint) {
  protect_data();
  ASSERT_TRUE(client->register_observer(
      VELOC_OBSERVE_CKPT_END, [](const std::string&, int) { throw std::logic_error("deaf"); }));
  EXPECT_ERROR_RESULT(client->checkpoint("heat", 1), false, "deaf");
  EXPECT_EQ(client->restart_test("heat", 0), 1);
}

TEST_P(CppApi, TheTargetOfAnIndependentProcessIsAnotherId) {
  save({4});
  relaunch(place.both_tiers(), 1);
  data.assign(default_words, 0);
  protect_data();
  EXPECT_EQ(client->restart_test("heat", 0, 2), no_version);
  EXPECT_EQ(client->restart_test("heat", 0, 0), 4);
  EXPECT_ERROR_RESULT(client->restart("heat", 4), false, "no complete version");
  ASSERT_TRUE(client->restart("heat", 4, 0));
  EXPECT_EQ(data, data_for(4));
}

TEST_P(CppApi, ThePointerOutlivesFinalizeAndAFailedInit) {
  ASSERT_DONE(VELOC_Finalize(1));
  EXPECT_ERROR_RESULT(veloc::get_client(0U, "no such file"), client, "no such file");
  EXPECT_FALSE(client->is_initialized());
  EXPECT_ERROR_RESULT(client->checkpoint("heat", 1), false, "not initialized");
  EXPECT_ERROR_RESULT(client->restart_test("heat", 0), VELOC_FAILURE, "not initialized");
  EXPECT_ERROR_RESULT(client->route_file("x"), "", "not initialized");
  start();
  EXPECT_EQ(client->restart_test("heat", 0), no_version);
}

TEST_P(CppApi, DeletingTheClientFinalizes) {
  save({1});
  delete client;
  EXPECT_REFUSED(VELOC_Checkpoint_wait(), "not initialized");
  EXPECT_EQ(veloc::get_client(0U, place.settings_file())->restart_test("heat", 0), 1);
}

}  // namespace
}  // namespace perdure::drop_in_test
