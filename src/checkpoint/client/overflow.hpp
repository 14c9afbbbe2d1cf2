#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "checkpoint/client/spill.hpp"
#include "storage/store/slot_file.hpp"

namespace perdure {

/// What a checkpoint that doesn't fit needs from the rest of its rank.
struct OverflowContext {
  std::shared_ptr<const Store> store;
  Placement placement = Placement::adaptive;
  std::function<std::vector<WriteId>()> bases;
  /// The bytes of earlier versions that are still to be flushed.
  std::function<std::uint64_t()> backlog;
  /// Called before anything is written to a tier.
  std::function<void()> on_overflow;
  /// Called before the first spill to a tier.
  std::function<void(Role)> on_spill;
  /// Called for each tier that has room when placement chooses to wait.
  std::function<void(Role)> on_passed_over;
  /// Called between slow steps, and may stop the writing with an error.
  std::function<Status()> carry_on;
  /// The application's pages go back to the kernel once they are copied. There is then no slot, and
  /// so no spill that could ask for a chunk again.
  bool gives_back = false;
};

/// Takes the chunks of a checkpoint that is larger than its slot. The slot becomes a ring, from
/// which they are flushed as they land. When that is full, placement says whether the next waits or
/// is spilled to another tier. What is in the ring at the end stays there, for the engine.
class Overflow {
 public:
  /// Fills `into` with one of the manifest's chunks.
  using Fetch = std::function<Status(std::size_t index, MutableBytes into)>;

  /// The slot, which may be null, has the manifest's chunks so far, and room up to `data_limit`. It
  /// must not grow until finish. About `to_come` more bytes will be added.
  static Result<std::unique_ptr<Overflow>> open(const OverflowContext& context, Manifest& manifest,
                                                std::shared_ptr<SlotFile> slot,
                                                std::uint64_t data_limit, std::uint64_t to_come);

  /// Takes the manifest's chunks from `first` on. If they are probably `the_last`, their spills are
  /// closed while they can still be fetched again.
  Status add(std::size_t first, const Fetch& fetch, bool the_last);

  /// Ends the flushing, and puts each chunk's place in the manifest. Returns where the slot's data
  /// ends.
  Result<std::uint64_t> settle();
  /// After settle. Publishes what was flushed: as a part, or without a slot as the shard's own
  /// pack. Returns its tier, if there is one.
  Result<std::optional<Role>> finish();

 private:
  Overflow(const OverflowContext& context, Manifest& manifest, std::shared_ptr<SlotFile> slot);

  Status place(std::size_t index, const Fetch& fetch);
  Status spill(Spill& to, std::size_t index, const Fetch& fetch);
  Status give_up(Spill& spill, const Error& cause);
  PackRef reference_to(Role role, PackRef pack) const;

  const OverflowContext& context_;
  const Store& store_;
  Manifest& manifest_;
  std::shared_ptr<SlotFile> slot_;
  MutableBytes ring_;
  bool ring_is_slot_ = false;
  std::uint64_t data_end_ = SlotFile::data_offset;
  std::unique_ptr<RingFlusher> flusher_;
  std::vector<Spill> spills_;
  std::vector<PlacedChunk> reused_;  ///< Found on the flush's tier when about to be spilled.
  ChunkList flushed_;

  std::size_t first_fetchable_ = 0;
  std::vector<std::size_t> to_place_;  ///< The last is next.
  std::uint64_t to_come_ = 0;
  Spill* run_to_ = nullptr;
  std::uint64_t run_left_ = 0;
  Bytes copy_;
};

}  // namespace perdure
