#include "storage/modules/modules.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "base/threads.hpp"

namespace perdure {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Options = std::vector<std::pair<std::string, std::string>>;

template <class T>
std::string message_of(const Result<T>& result) {
  return result.ok() ? "no error" : result.error().message;
}

ModuleSettings scripted(Options options, std::string name = "mine") {
  return {std::move(name), SCRIPTED_MODULE, std::move(options)};
}

std::shared_ptr<const Modules> load(const std::vector<ModuleSettings>& settings) {
  const auto modules = Modules::load(settings);
  EXPECT_TRUE(modules.ok()) << message_of(modules);
  return modules.value_or(std::make_shared<const Modules>());
}

Result<std::shared_ptr<const Modules>> load_table(const char* table, Options options = {}) {
  ::setenv("SCRIPTED_MODULE_TABLE", table, 1);
  auto modules = Modules::load(std::vector{scripted(std::move(options))});
  ::unsetenv("SCRIPTED_MODULE_TABLE");
  return modules;
}

Result<std::string> encoded(const Modules& modules, std::string_view text) {
  Bytes buffer;
  PERDURE_ASSIGN(const ByteView bytes, modules.transform(bytes_of(text), buffer));
  return std::string(text_of(bytes));
}

Result<std::string> decoded(const Modules& modules, const std::vector<std::string>& recorded,
                            std::string_view stored) {
  Bytes buffer;
  PERDURE_ASSIGN(const ByteView bytes,
                 modules.invert(recorded, bytes_of(stored), buffer, "a.pack"));
  return std::string(text_of(bytes));
}

TEST(Modules, WithNoneBytesPassAsTheyAre) {
  const auto modules = load({});
  EXPECT_FALSE(modules->has_observers());
  EXPECT_THAT(modules->transforms(), IsEmpty());
  EXPECT_EQ(*encoded(*modules, "text"), "text");
}

TEST(Modules, TransformsAreUndoneInTheRecordedOrderWhateverTheSettingsOrder) {
  const auto reader = load({scripted({{"key", "3"}}, "c"), scripted({{"key", "9"}}, "unneeded"),
                            scripted({{"key", "1"}}, "a"), scripted({{"key", "2"}}, "b")});
  std::vector<ModuleSettings> settings;
  for (const char* key : {"1", "2", "3"}) {
    settings.push_back(scripted({{"key", key}}));
    const auto writer = load(settings);
    EXPECT_EQ(writer->transforms().back(), std::string("scripted:") + key);
    for (const std::string text : {"", "some bytes"}) {
      const std::string stored = *encoded(*writer, text);
      EXPECT_THAT(stored, Not(HasSubstr("bytes")));
      EXPECT_EQ(*decoded(*reader, writer->transforms(), stored), text);
    }
  }
  EXPECT_EQ(*decoded(*reader, {}, "plain"), "plain");
}

TEST(Modules, AMissingModuleOrVariantIsNamed) {
  const auto without = decoded(*load({}), {"scripted:1"}, "");
  EXPECT_TRUE(without.is(ErrorKind::unsupported));
  EXPECT_THAT(message_of(without), AllOf(HasSubstr("a.pack needs the module \"scripted:1\""),
                                         HasSubstr("add a [module.NAME] section")));
  EXPECT_THAT(message_of(decoded(*load({scripted({{"key", "2"}})}), {"scripted:1"}, "")),
              HasSubstr("but [module.mine] is \"scripted:2\""));
}

TEST(Modules, ARestoreOnlyModuleDecodesButSeesNoNewChunks) {
  const std::string stored = *encoded(*load({scripted({})}), "old");
  const auto modules = load({scripted({{"restore_only", "yes"}})});
  EXPECT_THAT(modules->transforms(), IsEmpty());
  EXPECT_FALSE(modules->has_observers());
  EXPECT_EQ(*decoded(*modules, {"scripted"}, stored), "old");
}

TEST(Modules, AnObserverIsToldWhereAChunkBelongs) {
  const std::string log = fmt::format("{}/observed-{}", testing::TempDir(), ::getpid());
  const ShardId shard{{"heat", 7}, {.version = 40, .ranks = 4}, 3};
  const RegionInfo region{
      .name = "grid", .type = ElementType::float64, .element_size = 8, .shape = {5}};
  const auto modules = *load_table("observer", {{"log", log}});
  EXPECT_TRUE(modules->has_observers());
  EXPECT_THAT(modules->transforms(), IsEmpty());
  ASSERT_TRUE(modules->observe({shard, region, 16}, bytes_of("\1\2\3")).ok());
  std::string line;
  std::getline(std::ifstream(log), line);
  std::remove(log.c_str());
  EXPECT_EQ(line, "heat:7 40 3/4 grid 13 8 40 16 3 6");
  EXPECT_THAT(
      message_of(load({scripted({{"fault", "observe"}})})->observe({shard, region, 16}, {})),
      HasSubstr("refused the chunk at byte 16 of region \"grid\": as scripted"));
}

TEST(Modules, WhatIsNotAUsableModuleIsRefusedWithTheReason) {
  const auto from_path = [](const char* path) {
    return message_of(Modules::load(std::vector<ModuleSettings>{{"mine", path}}));
  };
  EXPECT_THAT(
      from_path("/absent.so"),
      AllOf(HasSubstr("cannot load the module mine from /absent.so"), HasSubstr("No such file")));
  EXPECT_THAT(from_path("libm.so.6"), HasSubstr("does not export perdure_module_entry"));
  for (const auto& [table, reason] : Options{{"null", "gives no table"},
                                             {"headless", "gives no table"},
                                             {"newer", "version 2 of the interface"},
                                             {"nameless", "its name is not"},
                                             {"idle", "neither observes nor transforms"},
                                             {"stateless", "takes no options, but key is set"},
                                             {"one-way", "a transform needs all"}}) {
    EXPECT_THAT(message_of(load_table(table.c_str(), {{"key", "1"}})), HasSubstr(reason));
  }
  EXPECT_THAT(message_of(load_table("", {{"key", "a:b"}})), HasSubstr("its variant is not"));
  EXPECT_THAT(message_of(Modules::load(std::vector{scripted({}, "a"), scripted({}, "b")})),
              HasSubstr("a and b are both the transform scripted"));
}

TEST(Modules, ATableWithLaterFieldsLoads) { EXPECT_TRUE(load_table("grown").ok()); }

TEST(Modules, OptionValuesAreTakenOutOfAModulesMessages) {
  EXPECT_THAT(message_of(load_table("", {{"fault", "create"}, {"secret", "hush-hush"}})),
              testing::EndsWith("as scripted <secret>"));
}

TEST(Modules, AFaultyTransformFailsTheFirstChunk) {
  for (const auto& [fault, reason] : Options{{"encode", "failed to encode a chunk: as scripted"},
                                             {"silent", "returned 3, and gave no reason"},
                                             {"greedy", "which is too many"},
                                             {"long", "overran the 10 bytes"},
                                             {"overrun", "overran the 10 bytes"},
                                             {"short", "decoded a chunk of 10 bytes to 9"},
                                             {"decode", "failed to decode a chunk"},
                                             {"lossy", "does not decode what it encoded"}}) {
    EXPECT_THAT(message_of(encoded(*load({scripted({{"fault", fault}})}), "some bytes")),
                AllOf(HasSubstr("the module mine"), HasSubstr(reason)));
  }
}

TEST(Modules, ATransformThatGoesWrongLaterIsCaughtAndThenAlwaysChecked) {
  const auto modules = load({scripted({{"fault", "lossy"}, {"after", "20"}})});
  const std::string chunk(64 * kib, 'x');
  int passed = 0;
  while (passed < 100 && encoded(*modules, chunk).ok()) ++passed;
  EXPECT_THAT(passed, AllOf(testing::Ge(20), testing::Lt(20 + 16)));
  EXPECT_FALSE(encoded(*modules, chunk).ok());
}

TEST(Modules, BytesThatNoModuleWroteAreDamage) {
  const auto modules = load({scripted({})});
  for (const std::string_view stored : {"", "abc", "\xFF\xFF\xFF\xFFrest"}) {
    EXPECT_TRUE(decoded(*modules, {"scripted"}, stored).is(ErrorKind::damaged));
  }
}

TEST(Modules, AModuleThatIsNotThreadSafeLosesNoCalls) {
  const auto modules = load({scripted({{"fault", "encode"}, {"after", "2000"}})});
  EXPECT_TRUE(parallel_for(2000, 4, [&](std::size_t, std::size_t) {
                return status_of(encoded(*modules, "some bytes"));
              }).ok());
  EXPECT_FALSE(encoded(*modules, "some bytes").ok());
}

}  // namespace
}  // namespace perdure
