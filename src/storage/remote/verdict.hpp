#pragma once

// Which write of an object counts, given what its pools hold. No I/O.
//
// A write is first committed to each pool beside the earlier ones, and then settled, which drops
// them. So wherever its writer dies, the old or the new write has enough pieces.

#include "storage/remote/protocol.hpp"

namespace perdure::remote {

/// What one pool has of one key.
struct View {
  bool has_answered = false;
  bool knows_name = false;  ///< Not so once it has restarted or fallen behind, until it is rebuilt.
  std::vector<Sighting> sightings;
};

struct Verdict {
  enum class Kind : std::uint8_t {
    absent,
    present,
    lost,     ///< It was complete, and too few pieces are left, or it is being replaced just now.
    unknown,  ///< The pools that would know haven't answered.
  };

  Kind kind = Kind::absent;
  std::optional<Piece> piece;  ///< Of the write or the removal that counts.
  std::uint32_t pieces = 0;    ///< How many different ones that has.
};

/// `views` has one for each of the URL's pools, of which `needed` suffice for a write.
Verdict judge(const std::vector<View>& views, std::uint32_t needed);

std::uint64_t highest_version(const std::vector<View>& views);

/// After all that are in sight. The time only keeps a write above a removal that a failed pool has.
Stamp next_stamp(const std::vector<View>& views, WallTime now, std::uint64_t writer);

}  // namespace perdure::remote
