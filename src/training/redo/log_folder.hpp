#pragma once

// The files of a group on block storage. Its log is a chain of segments, each of which says where
// the one before it ends. docs/format.md has the bytes.

#include <compare>
#include <set>

#include "training/rows/frame.hpp"
#include "training/rows/layout.hpp"

namespace perdure::tables {

struct Position {
  std::uint32_t segment = 0;  ///< The first is 1.
  std::uint64_t offset = 0;

  auto operator<=>(const Position&) const = default;
};

void encode(Encoder& out, Position position);
Position decode_position(Decoder& in);

/// A position in one word. 0 is that of a row which was never written, and so is zeros.
using Location = std::uint64_t;

inline Location location_of(Position at) { return Location{at.segment} << 32U | at.offset / 4; }
inline Position position_of(Location at) {
  return {static_cast<std::uint32_t>(at >> 32U), (at & UINT32_MAX) * 4};
}

/// Before it are a segment's heading, and its mark of how much is known to be synced.
inline constexpr std::uint64_t first_record_offset = 2 * direct_alignment;
inline constexpr std::string_view lock_file = "lock";

struct Survey {
  std::set<std::uint32_t> segments;
  std::set<std::uint32_t> tips;  ///< Names that say that a segment was made, should it vanish.
  std::vector<std::string> temporaries;
  bool has_index = false;
  bool is_being_made = false;
  std::string foreign;  ///< One of the names that aren't a group's, if there are any.

  bool has_group() const {
    return !is_being_made && (has_index || !segments.empty() || !tips.empty());
  }
  std::uint32_t newest() const;
};

struct SegmentHeading {
  Position previous;
  std::uint64_t synced = 0;
};

struct LogFolder {
  FileSystem* files = nullptr;
  std::string path;
  std::uint64_t id = 0;  ///< The group's, which salts its frames.

  std::string index_path() const { return path + "/index"; }
  std::string segment_path(std::uint32_t number) const;
  std::uint64_t salt(Position at) const { return id ^ location_of(at); }

  Result<Survey> survey() const;
  /// From here until `end_making`, the folder has no group, whatever else is in it.
  Status begin_making(const Survey& survey) const;
  Status end_making() const;
  /// Removes what a crash has left.
  void tidy(const Survey& survey) const;

  /// Creates what `publish` will give the name `target`.
  Result<std::unique_ptr<File>> create_temporary(const std::string& target) const;
  Status publish(File& file, const std::string& target) const;
  void discard_temporary(const std::string& target) const;

  Result<std::unique_ptr<File>> create_segment(std::uint32_t number, Position previous) const;
  /// Says, without syncing that, that all before `end` has been synced.
  Status mark(File& segment, Position end) const;
  Result<SegmentHeading> read_heading(File& segment, std::uint32_t number) const;
};

}  // namespace perdure::tables
