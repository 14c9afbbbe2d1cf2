#pragma once

#include <array>
#include <cstdint>
#include <perdure/pool.hpp>
#include <string>
#include <vector>

#include "block_cache.hpp"

namespace workloads {

/// Rounds in which each worker publishes its edge, and reads that of every other.
///
/// A pool keeps only the latest version of a key, and a worker may publish round r + 1 before
/// another has read its round r. So rounds alternate between two keys. It can't be further ahead:
/// to publish r + 2 it must have read everyone's r + 1, which each published after reading r.
class Exchange {
 public:
  using Edge = std::vector<std::uint64_t>;

  /// All workers give the same `folder`, which is new.
  Exchange(const perdure::Pool& pool, const std::string& folder, std::uint32_t worker,
           std::uint32_t workers) {
    for (std::uint32_t side = 0; side < 2; ++side) {
      mine_.emplace_back(pool, key_of(folder, worker, side));
      for (std::uint32_t other = 0; other < workers; ++other) {
        if (other != worker) theirs_[side].emplace_back(pool, key_of(folder, other, side));
      }
    }
  }

  /// Waits for the others' edges of this round, and gives them joined.
  Edge trade(const Edge& edge) {
    const std::uint64_t side = rounds_++ % 2;
    perdure::Staleness bound;
    bound.at_least = mine_[side].publish(edge);
    traffic_ += {1, edge.size() * sizeof(std::uint64_t)};

    Edge joined;
    for (perdure::Subscriber& subscriber : theirs_[side]) {
      const perdure::Publication got = subscriber.read(bound);
      const auto* const entries = got.as<std::uint64_t>();
      joined.insert(joined.end(), entries, entries + got.count<std::uint64_t>());
      traffic_ += {1, got.bytes};
    }
    return joined;
  }

  Traffic traffic() const { return traffic_; }

  /// The last versions stay in the pool. Call this once all workers have ended.
  static void remove_edges(const perdure::Pool& pool, const std::string& folder,
                           std::uint32_t workers) {
    for (std::uint32_t worker = 0; worker < workers; ++worker) {
      for (std::uint32_t side = 0; side < 2; ++side) pool.remove(key_of(folder, worker, side));
    }
  }

 private:
  static std::string key_of(const std::string& folder, std::uint32_t worker, std::uint32_t side) {
    return folder + "/edges/" + std::to_string(worker) + "." + std::to_string(side);
  }

  std::vector<perdure::Publisher> mine_;
  std::array<std::vector<perdure::Subscriber>, 2> theirs_;
  std::uint64_t rounds_ = 0;
  Traffic traffic_;
};

}  // namespace workloads
