// Each seed is one job's life over many launches, with random losses, moves and faults of the
// network, checked against what its waits have promised. PERDURE_TEST_SEEDS=N plays N seeds. The
// threads interleave differently each time, so a failure may not repeat.

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "cluster.hpp"

namespace perdure {
namespace {

using namespace std::chrono_literals;

constexpr int launches_in_a_life = 10;

std::uint64_t lives_to_play() {
  const char* asked = std::getenv("PERDURE_TEST_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return asked == nullptr ? 8 : std::stoull(asked);
}

class RandomLife : public Cluster, public testing::WithParamInterface<std::uint64_t> {
 protected:
  enum class Fault : std::uint8_t { none, corruption, in_restore, in_checkpoints };

  RandomLife() {
    const auto count = static_cast<std::uint32_t>(2 + below(6));
    const auto parity = static_cast<std::uint32_t>(1 + below(std::min(3U, count - 1)));
    settings.redundancy = Scheme{static_cast<std::uint32_t>(1 + below(count - parity)), parity};
    settings.scratch_versions = below(3);
    settings.max_versions = static_cast<std::uint32_t>(below(3));
    settings.compression = below(2) == 0 ? Compression::lz4 : Compression::off;
    local = static_cast<Local>(below(3));
    if (local == Local::private_memory || below(3) == 0) {
      settings.persistent = sandbox.disk() + "/store";
    }
    size = 1 + below(80 * kib);
    nodes_ = first(static_cast<int>(count));
    ranks_ = count + below(4);
    network.skip_waits();
    story_ = fmt::format("{}+{} on {} nodes, local {}, keeping {}, persistent {}",
                         settings.redundancy->data, parity, count, static_cast<int>(local),
                         *settings.scratch_versions, !settings.persistent.empty());
  }

  /// Seldom more than the scheme covers. A node may also be left out, and come back with old files.
  void change_nodes() {
    const std::size_t covered = settings.redundancy->parity;
    const std::size_t count =
        below(8) == 0 ? below(nodes_.size()) : below(covered + 1 - std::min(covered, losses_));
    losses_ += count;
    if (!is_covered()) left_out_.clear();
    std::ranges::shuffle(nodes_, random_);
    for (int& node : std::span(nodes_).first(count)) {
      const int gone = std::exchange(node, next_spare_++);
      if (!left_out_.empty()) node = left_out_.extract(left_out_.begin()).value();
      if (promised_ > 0 && is_covered() && below(3) == 0) {
        left_out_.insert(gone);
      } else {
        lose(gone);
      }
    }
  }

  void run_launch(Fault fault, std::uint64_t checkpoints, bool flushes) {
    Nodes placed = nodes_;
    while (placed.size() < ranks_) placed.push_back(nodes_[below(nodes_.size())]);
    std::ranges::shuffle(placed, random_);
    settings.mode = below(2) == 0 ? Mode::sync : Mode::thread;
    settings.ec_interval = below(4) == 0 ? 1h : 0h;
    settings.persistent_interval = !flushes ? -1h : below(2) == 0 ? 1h : 0h;
    const std::function<void()> strike = plan(fault);
    story_ += fmt::format("\n{}: fault {}, {} checkpoints, flushing {}, {} lost so far",
                          fmt::join(placed, " "), static_cast<int>(fault), checkpoints,
                          settings.persistent_interval.count(), losses_);

    std::vector<std::string> answers(ranks_);
    Result<Level> level = Level::none;
    launch(placed, [&](Session& session, std::uint32_t rank) {
      if (fault != Fault::in_checkpoints) once(session, strike);
      answers[rank] = check(session);
      if (fault == Fault::in_checkpoints) once(session, strike);
      for (std::uint64_t step = 1; step <= checkpoints; ++step) {
        EXPECT_OK(take(session, written_ + step));
      }
      const Result<Level> reached = session.wait();
      if (rank == 0) level = reached;
      (void)session.close();
    });
    network.heal_all();
    story_ += fmt::format("\n  {}; then {}", answers[0], outcome_of(level));
    EXPECT_THAT(answers, testing::Each(answers[0]));
    const std::uint64_t restored = judge(answers[0], fault == Fault::in_restore);

    if (fault == Fault::none || fault == Fault::corruption) {
      EXPECT_OK(level);
    }
    written_ += checkpoints;
    if (!level.ok() || fault == Fault::in_restore || restored + checkpoints == 0) return;
    promised_ = checkpoints > 0 ? written_ : restored;
    if (*level == Level::durable) durable_ = promised_;
    if (checkpoints > 0) {
      EXPECT_GE(*level, Level::redundant);
    }
    remembering_ = {nodes_.begin(), nodes_.end()};
    losses_ = 0;
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }
  const Nodes& nodes() const { return nodes_; }
  const std::string& story() const { return story_; }

 private:
  bool is_covered() const { return losses_ <= settings.redundancy->parity; }

  std::function<void()> plan(Fault fault) {
    const std::string who = name_of_node(nodes_[below(nodes_.size())]);
    const std::uint64_t after_bytes = below(size * (fault == Fault::in_checkpoints ? 20 : 3));
    const auto kind = fault == Fault::corruption ? &FaultyNetwork::corrupt
                      : below(2) == 0            ? &FaultyNetwork::cut
                                                 : &FaultyNetwork::freeze;
    return [=, this] {
      if (fault != Fault::none) (network.*kind)(who, after_bytes);
    };
  }

  /// Returns the version, whose bytes have been checked, or 0.
  std::uint64_t judge(const std::string& answer, bool was_disturbed) {
    const std::vector<std::string> log = sandbox.take_log();
    const std::uint64_t version =
        answer.starts_with("version ") ? std::stoull(answer.substr(8)) : 0;
    const bool is_remembered =
        std::ranges::any_of(nodes_, [&](int node) { return remembering_.contains(node); });
    if (!was_disturbed) {
      EXPECT_GE(version, is_covered() ? promised_ : durable_);
    }
    if (version < promised_ && is_remembered && (version > 0 || answer == "none")) {
      EXPECT_THAT(log, testing::Not(IsEmpty())) << "it went back in silence";
    }
    return version;
  }

  std::mt19937_64 random_{GetParam()};
  Nodes nodes_;
  std::set<int> left_out_;
  std::size_t ranks_ = 0;
  int next_spare_ = 100;
  std::uint64_t written_ = 0;
  std::uint64_t durable_ = 0;
  // The last version that a wait made safe, the nodes that it was on, and the losses since.
  std::uint64_t promised_ = 0;
  std::set<int> remembering_;
  std::size_t losses_ = 0;
  std::string story_;
};

TEST_P(RandomLife, RestoresWhatWasPromisedAndNeverGoesBackInSilence) {
  for (int count = 0; count < launches_in_a_life && !HasFailure(); ++count) {
    const Fault fault = below(2) == 0 ? Fault::none : static_cast<Fault>(1 + below(3));
    const std::uint64_t checkpoints = fault == Fault::in_restore ? 0 : below(5);
    run_launch(fault, checkpoints, /*flushes=*/below(3) == 0);
    change_nodes();
  }
  run_launch(Fault::none, 1, /*flushes=*/true);
  if (local != Local::kept_memory && !settings.persistent.empty()) {
    for (const int node : nodes()) EXPECT_THAT(files_below(memory_of(node)), IsEmpty());
  }
  EXPECT_FALSE(HasFailure()) << story();
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomLife, testing::Range<std::uint64_t>(0, lives_to_play()));

}  // namespace
}  // namespace perdure
