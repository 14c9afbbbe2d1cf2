#pragma once

// Where Darshan's log formats 3.00 to 3.41 keep things. All counters are 8 bytes long.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/events/event.hpp"
#include "analysis/traces/byte_window.hpp"

namespace perdure {

/// Reads numbers in the byte order of the machine that wrote the log.
class DarshanBytes {
 public:
  DarshanBytes(std::string_view bytes, bool swapped) : bytes_(bytes), swapped_(swapped) {}

  std::uint32_t u32(std::size_t offset) const;
  std::uint64_t u64(std::size_t offset) const;
  std::int64_t i64(std::size_t offset) const { return static_cast<std::int64_t>(u64(offset)); }
  double real(std::size_t offset) const;

 private:
  std::string_view bytes_;
  bool swapped_;
};

/// By their numbers in format 3.41.
enum class DarshanModule : std::uint8_t {
  posix = 1,
  mpiio = 2,
  stdio = 9,
  dxt_posix = 10,
  dxt_mpiio = 11,
};

struct DarshanRegion {
  FileRange range;
  std::uint32_t version = 0;
  bool partial = false;  ///< Darshan ran out of memory for its records.
};

struct DarshanHeader {
  static constexpr std::size_t largest = 1328;

  int format = 0;  ///< 341 for 3.41.
  bool swapped = false;
  Deflation deflation = Deflation::none;
  FileRange job;
  FileRange names;
  std::vector<DarshanRegion> modules;

  const DarshanRegion& region(DarshanModule module) const;
};

/// `head` is the start of a file.
bool has_darshan_magic(std::string_view head);
Result<DarshanHeader> parse_darshan_header(std::string_view head);

/// The counters of one kind of call. The indices are those of the module's newest version, with -1
/// for none.
struct DarshanTally {
  Effect effect = Effect::other;
  std::vector<int> calls;  ///< They add up.
  int bytes = -1;
  int last_byte = -1;
  // These index the times, which follow the counters.
  int busy = -1;  ///< Several may share one, and then the first that has calls gets it all.
  int first = -1;
  int last = -1;
};

/// What a record of some version of a module holds after its file's id and its rank.
struct DarshanRecordLayout {
  std::vector<DarshanTally> tallies;
  /// Where in the record the newest version's counters and times are, or 0 for those it lacks.
  std::vector<std::size_t> counters;
  std::vector<std::size_t> times;
  /// Where the count of fopen calls is, in a version that mixed them in with open's. Else 0.
  std::size_t stream_opens = 0;
  std::size_t size = 0;
};

/// Nothing for an unknown version.
std::optional<DarshanRecordLayout> darshan_record_layout(DarshanModule module,
                                                         std::uint32_t version);

struct DxtLayout {
  bool has_offsets = true;
  bool has_threads = false;
};

std::optional<DxtLayout> dxt_layout(DarshanModule module, std::uint32_t version);

}  // namespace perdure
