#pragma once

#include <functional>
#include <mutex>

#include "training/models/journal.hpp"
#include "training/models/link.hpp"
#include "training/models/shelf.hpp"

namespace perdure::models {

/// Whatever changes which models a node holds, on its shelf and in the journal alike. Thread-safe.
class Admission {
 public:
  /// Returns when the node's flushes have moved on, or after a moment. Fails if they can't.
  using AwaitFlush = std::function<Status()>;

  Admission(const Site& site, Journal& journal, Shelf& shelf, NodeId self)
      : site_(site), journal_(journal), shelf_(shelf), self_(self) {}

  /// Answers a request to store, evicting as needed. A copy from another node evicts only what
  /// would go before it, and is otherwise `busy`.
  Result<std::uint64_t> admit(Link& link, Model model, Manifest manifest,
                              const AwaitFlush& await_flush);
  /// Waits for the admission in progress.
  Status await_turn(Link& link) { return status_of(take_turn(link)); }
  /// Frees what has been discarded, and owns up to what has been lost. Left to an admission, if one
  /// is in progress.
  Status tidy();
  /// Evicts all that isn't waiting for its flush.
  Status evict_all();

 private:
  Result<std::unique_lock<std::mutex>> take_turn(Link& link);
  Result<SharedRoster> reconcile();
  std::vector<std::uint64_t> expendable(const Roster& roster, const Model* newcomer) const;
  Status evict(std::span<const std::uint64_t> numbers);
  Status make_room(Link& link, const Model& model, const Shelf::Held& held,
                   const AwaitFlush& await_flush);
  Status receive(Link& link, Shelf::Held& held);
  Result<std::uint64_t> enter(Model model);

  const Site& site_;
  Journal& journal_;
  Shelf& shelf_;
  const NodeId self_;
  std::mutex mutex_;
};

}  // namespace perdure::models
