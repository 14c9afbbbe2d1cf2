#pragma once

#include <numeric>

#include "checkpoint/client/session_fixture.hpp"
#include "support/faulty_network.hpp"
#include "support/same_bytes.hpp"

namespace perdure {

/// Jobs whose ranks are threads, on nodes that each have folders of their own and talk over
/// loopback.
class Cluster : public SessionTest {
 protected:
  /// The node of each rank.
  using Nodes = std::vector<int>;
  enum class Local : std::uint8_t { disk, kept_memory, private_memory };

  Cluster() {
    settings.persistent.clear();
    settings.redundancy = Scheme{4, 2};
  }

  static Nodes first(int count) {
    Nodes nodes(static_cast<std::size_t>(count));
    std::iota(nodes.begin(), nodes.end(), 0);
    return nodes;
  }

  static std::string name_of_node(int node) { return fmt::format("node{}", node); }
  std::string disk_of(int node) const { return sandbox.disk() + '/' + name_of_node(node); }
  std::string memory_of(int node) const { return sandbox.memory() + '/' + name_of_node(node); }

  Settings settings_of(int node) const {
    Settings own = settings;
    own.failure_domain = name_of_node(node);
    own.staging_dir = memory_of(node);
    std::filesystem::create_directories(own.staging_dir);
    if (local == Local::disk) own.scratch = disk_of(node);
    if (local == Local::kept_memory) own.scratch = memory_of(node) + "/scratch";
    return own;
  }

  void lose(int node) const {
    std::filesystem::remove_all(disk_of(node));
    std::filesystem::remove_all(memory_of(node));
  }

  Result<std::unique_ptr<Session>> open_on(int node, std::unique_ptr<Group> group) {
    // The daemon can't take part in a faulty network.
    if (settings.mode == Mode::async)
      return Session::open({LoadedSettings{settings_of(node)}, std::move(group)});
    return Session::open({LoadedSettings{settings_of(node)},
                          std::move(group),
                          {},
                          {},
                          Environment{.network = &network.node(name_of_node(node))}});
  }

  void launch(const Nodes& nodes, const std::function<void(Session&, std::uint32_t rank)>& body) {
    run_ranks(static_cast<std::uint32_t>(nodes.size()), [&](std::unique_ptr<Group> group) {
      const std::uint32_t rank = group->rank();
      const auto session = open_on(nodes[rank], std::move(group));
      ASSERT_OK(session);
      body(**session, rank);
    });
  }

  /// Ranks differ in size, by up to several chunks, and one has next to nothing.
  Bytes state_of(std::uint32_t rank, std::uint64_t version) const {
    return seeded_bytes(rank == 4 ? 3 : size * (1 + rank % 3) + rank, version * 1000 + rank);
  }

  Result<Taken> take(Session& session, std::uint64_t version) {
    const std::vector<RegionData> regions{
        region_of("step", seeded_bytes(8, version)),
        region_of("u", state_of(session.group().rank(), version))};
    return session.checkpoint("s", version, regions);
  }

  void write(const Nodes& nodes, const std::vector<std::uint64_t>& versions) {
    launch(nodes, [&](Session& session, std::uint32_t /*rank*/) {
      for (const std::uint64_t version : versions) EXPECT_OK(take(session, version));
      EXPECT_OK(session.close());
    });
  }

  /// "version N" after checking its bytes, "none", or the error.
  std::string check(Session& session) {
    const auto reader = session.find({{"s"}});
    if (!reader.ok()) return reader.error().message;
    if (!*reader) return "none";
    const ShardId shard = (*reader)->manifest().shard;
    EXPECT_TRUE(same_bytes(read(**reader, "u"), state_of(shard.rank, shard.write.version)));
    EXPECT_EQ(shard.rank, session.group().rank());
    session.done_reading();
    return fmt::format("version {}", shard.write.version);
  }

  /// What a new launch restores, which must be the same on all ranks.
  std::string resume(const Nodes& nodes) {
    std::vector<std::string> answers(nodes.size());
    launch(nodes, [&](Session& session, std::uint32_t rank) {
      answers[rank] = check(session);
      EXPECT_OK(session.close());
    });
    EXPECT_THAT(answers, testing::Each(answers[0]));
    return answers[0];
  }

  std::vector<std::string> files_on_nodes(std::string_view suffix) const {
    std::vector<std::string> files = files_below(sandbox.memory(), suffix);
    for (const std::string& file : files_below(sandbox.disk(), suffix)) {
      if (file.find("/node") != std::string::npos) files.push_back(file);
    }
    return files;
  }

  std::set<std::uint64_t> versions_with(std::string_view suffix) const {
    std::set<std::uint64_t> versions;
    for (const std::filesystem::path file : files_on_nodes(suffix)) {
      versions.insert(parse_write(file.parent_path().filename().string())->version);
    }
    return versions;
  }

  /// Rank 0 does `action` while the others wait.
  static void once(Session& session, const std::function<void()>& action) {
    EXPECT_OK(session.group().agree({}));
    if (session.group().rank() == 0) action();
    EXPECT_OK(session.group().agree({}));
  }

  /// What a tool sees on a node.
  Store store_of(int node) const {
    return Store(*locate_store(settings_of(node), {}, IfMissing::fail));
  }

  FaultyNetwork network;
  Local local = Local::kept_memory;
};

}  // namespace perdure
