// Other ranks, rejections and failed restores, on nodes that share no tier.

#include "checkpoint/client/trials.hpp"
#include "checkpoint/elastic/stored_version.hpp"
#include "checkpoint/redundancy/cluster.hpp"

namespace perdure {
namespace {

class OnOtherNodes : public Cluster {
 protected:
  /// Restores "u" as a list, and returns all ranks' parts joined.
  Bytes resume_as_list(const Nodes& nodes, std::uint64_t version) {
    RegionInfo list{"u", RegionKind::array, ElementType::uint8, 1, {0}};
    list.distribution = Distribution::list;
    const std::vector<Wish> wishes{{std::make_shared<const RegionInfo>(list), /*resizable=*/true},
                                   {region_of("step", Bytes(8)).info}};
    std::vector<Bytes> parts(nodes.size());
    launch(nodes, [&](Session& session, std::uint32_t rank) {
      std::optional<StoredVersion> stored;
      std::unique_ptr<Transfer> transfer;
      const auto found = session.search(
          {.series = {"s"}, .any_rank_count = true}, [&](const Candidate& candidate) -> Status {
            stored.emplace(session.store(), session.group(), candidate);
            PERDURE_ASSIGN(transfer, stored->prepare(wishes));
            return {};
          });
      ASSERT_TRUE(found.value_or(false)) << outcome_of(found);
      Bytes step(8);
      parts[rank].resize(transfer->plan().grants[0].info->size_bytes());
      EXPECT_OK(transfer->fill(std::array{parts[rank].data(), step.data()}));
      EXPECT_EQ(step, seeded_bytes(8, version));
      stored.reset();
      session.done_reading();
      EXPECT_OK(session.close());
    });
    Bytes joined;
    for (const Bytes& part : parts) joined.insert(joined.end(), part.begin(), part.end());
    return joined;
  }

  /// A launch that finds the newest version, and then does `action` to it.
  void try_newest(const Nodes& nodes, const std::function<void(Trials&)>& action) {
    launch(nodes, [&](Session& session, std::uint32_t /*rank*/) {
      EXPECT_EQ(check(session), "version 2");
      action(session.trials());
      EXPECT_OK(session.close());
    });
  }
};

TEST_F(OnOtherNodes, AJobGoesOnWithTheNodesThatAreLeftAndSurvivesAnotherLoss) {
  write(first(6), {1, 2});
  Bytes all;
  for (std::uint32_t rank = 0; rank < 6; ++rank) {
    std::ranges::copy(state_of(rank, 2), std::back_inserter(all));
  }
  lose(0);
  lose(3);
  EXPECT_TRUE(resume_as_list({5, 1, 4, 2}, 2) == all);
  lose(5);
  EXPECT_TRUE(resume_as_list({2, 2, 7, 1, 1, 4, 4}, 2) == all);
}

TEST_F(OnOtherNodes, FailuresAddUpWhileTheNodesAreReplacedOneByOne) {
  local = Local::disk;
  settings.redundancy = Scheme{2, 1};
  write(first(3), {1, 2});
  for (const Nodes& nodes : {Nodes{0, 1, 2}, {2, 3, 1}, {1, 2, 0}}) {
    try_newest(nodes, [](Trials& trials) { trials.begin(); });
  }
  EXPECT_EQ(resume({3, 1, 2}), "version 1");
}

TEST_F(OnOtherNodes, OneNodesWordRejectsAVersionAndAnothersAcceptsIt) {
  local = Local::disk;
  settings.redundancy = Scheme{2, 1};
  write(first(3), {1, 2});
  const auto rule_from = [&](int node, bool rejects) {
    const Store seen(*locate_store(settings_of(node), {}, IfMissing::fail));
    const CatalogueEntry newest = read_catalogue(seen, {"s"})->back();
    EXPECT_TRUE(newest.is_partly_elsewhere());
    EXPECT_EQ(newest.standing.is_passed_over(), !rejects);
    Standing standing;
    EXPECT_OK(rule_on(seen, {"s"}, newest.write, {.rejects = rejects, .roles = noted_roles(seen)},
                      standing));
  };
  rule_from(1, /*rejects=*/true);
  EXPECT_EQ(resume(first(3)), "version 1");
  rule_from(2, /*rejects=*/false);
  EXPECT_EQ(resume(first(3)), "version 2");
}

}  // namespace
}  // namespace perdure
