#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace perdure {

/// What may be done with a slot that holds a version.
enum class SlotStanding : std::uint8_t {
  spare,       ///< It holds nothing.
  expendable,  ///< Its version is superseded, or its shard is on another tier.
  busy,        ///< An engine is reading it.
  needed,      ///< It has the only copy of a shard that may yet be restored.
};

struct SlotFacts {
  std::uint64_t size = 0;
  SlotStanding standing = SlotStanding::spare;
  bool counts = true;  ///< It counts against this checkpoint's depth.
};

struct SlotRequest {
  std::uint64_t size = 0;       ///< What the checkpoint is expected to need.
  std::uint64_t room = 0;       ///< What is left of the budget.
  std::size_t depth = 2;        ///< How many versions staging normally holds.
  bool absorb_bursts = false;   ///< Use spare room rather than wait for a flush.
  bool may_wait = true;         ///< For a flush.
  bool may_ask_others = false;  ///< Other ranks' answers are outstanding, and may free a slot.
};

struct SlotChoice {
  enum class Action : std::uint8_t { reuse, create, wait_for_flush, ask_others, go_without };
  Action action = Action::go_without;
  std::size_t index = 0;  ///< For `reuse`.
};

/// Where the next checkpoint goes. `slots` is ordered oldest first.
SlotChoice choose_slot(std::span<const SlotFacts> slots, const SlotRequest& request);

}  // namespace perdure
