#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "checkpoint/client/session.hpp"
#include "storage/store/catalogue.hpp"
#include "support/same_bytes.hpp"
#include "support/sandbox.hpp"
#include "support/thread_group.hpp"

namespace perdure {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

/// Checkpoints of the series "s", whose bytes follow from their version and rank.
class SessionTest : public ::testing::Test {
 protected:
  std::unique_ptr<Session> open(std::unique_ptr<Group> group = make_solo_group()) {
    return open_with(settings, std::move(group));
  }

  std::unique_ptr<Session> open_with(const Settings& chosen, std::unique_ptr<Group> group) {
    auto session = Session::open({LoadedSettings{chosen}, std::move(group), {}, {}, environment});
    if (!session.ok()) throw std::runtime_error(session.error().message);
    return *std::move(session);
  }

  static RegionData region_of(std::string name, Bytes bytes) {
    const auto owner = std::make_shared<const Bytes>(std::move(bytes));
    RegionInfo info{std::move(name), RegionKind::array, ElementType::uint8, 1, {owner->size()}};
    return {std::make_shared<const RegionInfo>(std::move(info)), owner->data(), owner};
  }

  Bytes state(Session& session, std::uint64_t version) const {
    return seeded_bytes(size, version * 1000 + session.group().rank());
  }

  Result<Taken> save(Session& session, std::uint64_t version) {
    const RegionData region = region_of("u", state(session, version));
    return session.checkpoint("s", version, {&region, 1});
  }

  /// One launch that saves those versions and closes.
  void run_job(const std::vector<std::uint64_t>& versions, std::uint32_t ranks = 1) {
    run_ranks(ranks, [&](std::unique_ptr<Group> group) {
      const auto session = open(std::move(group));
      for (const std::uint64_t version : versions) EXPECT_OK(save(*session, version));
      EXPECT_OK(session->close());
    });
  }

  static Bytes read(ShardReader& reader, std::string_view name) {
    const StoredRegion* region = reader.find_region(name);
    if (region == nullptr) throw std::runtime_error("no such region");
    Bytes bytes(region->info->size_bytes());
    const ShardReader::Target target{region, bytes.data()};
    EXPECT_OK(reader.read({&target, 1}));
    return bytes;
  }

  /// "version N" after checking its bytes, "none", or the error.
  std::string restore(Session& session, const VersionQuery& query = {{"s"}}) {
    const auto reader = session.find(query);
    if (!reader.ok()) return reader.error().message;
    if (!*reader) return "none";
    const std::uint64_t version = (*reader)->manifest().shard.write.version;
    EXPECT_TRUE(same_bytes(read(**reader, "u"), state(session, version))) << "version " << version;
    session.done_reading();
    return fmt::format("version {}", version);
  }

  /// What a new launch restores, which must be the same on all ranks.
  std::string relaunch(std::uint32_t ranks = 1, const VersionQuery& query = {{"s"}}) {
    std::vector<std::string> answers(ranks);
    run_ranks(ranks, [&](std::unique_ptr<Group> group) {
      const auto session = open(std::move(group));
      answers[session->group().rank()] = restore(*session, query);
      EXPECT_OK(session->close());
    });
    EXPECT_THAT(answers, ::testing::Each(answers[0]));
    return answers[0];
  }

  Store store() const { return Store(*locate_store(settings, {}, IfMissing::fail)); }

  /// The versions that are whole on a tier, oldest first.
  std::vector<std::uint64_t> versions_on(Role role) const {
    std::vector<std::uint64_t> versions;
    for (const CatalogueEntry& entry : read_catalogue(store(), {"s"}).value_or({})) {
      if (entry.is_whole_on(role)) versions.push_back(entry.write.version);
    }
    return versions;
  }

  static std::string file_of(const std::string& folder, std::uint64_t version,
                             std::string_view suffix = "/0.pack") {
    for (const std::string& path : files_below(folder, suffix)) {
      if (path.find(fmt::format("-v{}-", version)) != std::string::npos) return path;
    }
    throw std::runtime_error("no such file");
  }

  Sandbox sandbox;
  Settings settings = sandbox.settings();
  Environment environment;
  std::size_t size = 100 * kib + 3;
};

}  // namespace perdure
