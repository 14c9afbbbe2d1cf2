#pragma once

// The files of a recording, as docs/format.md describes them. The preloaded library maps them and
// uses these structs in place, so this header must need nothing at link time.

#include <array>
#include <cstdint>

#include "analysis/events/event.hpp"

namespace perdure::recording {

/// Holds the recording's folder, as an absolute path.
inline constexpr const char* folder_variable = "PERDURE_PROFILE_DIR";
inline constexpr const char* manifest_name = "manifest";
inline constexpr const char* host_suffix = ".host";
inline constexpr const char* process_suffix = ".events";

inline constexpr std::uint32_t format_version = 1;

struct Signature {
  std::array<char, 8> magic{};
  std::uint32_t version = format_version;
  std::uint32_t reserved = 0;
};

inline constexpr Signature manifest_signature{{'P', 'R', 'D', 'R', 'P', 'R', 'O', 'F'}};
inline constexpr Signature host_signature{{'P', 'R', 'D', 'R', 'H', 'O', 'S', 'T'}};
inline constexpr Signature process_signature{{'P', 'R', 'D', 'R', 'C', 'A', 'L', 'L'}};

/// Ends at its first null character, or else is full.
template <std::size_t size>
using FixedText = std::array<char, size>;

struct RunHeader {
  Signature signature = manifest_signature;
  std::int64_t start_ns = 0;  ///< Since 1970.
  std::uint64_t limit_bytes = 0;
  FixedText<224> launch{};  ///< The same for ranks that were started together; else empty.
  FixedText<1024> command{};
};

/// What the processes of one host share.
struct HostHeader {
  Signature signature = host_signature;
  std::uint64_t used_bytes = 0;
  std::uint64_t unrecorded_processes = 0;
};

/// A process counts time in ticks. Two of these give their rate.
struct Moment {
  std::uint64_t ticks = 0;
  std::int64_t monotonic_ns = 0;
};

struct Usage {
  Moment when;
  std::uint64_t cpu_ns = 0;
  std::uint64_t runnable_ns = 0;
  std::uint64_t resident_bytes = 0;
  std::uint64_t device_bytes_read = 0;
  std::uint64_t device_bytes_written = 0;
};

/// Calls for which there was no record to be had.
struct Unlisted {
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  std::uint64_t busy_ticks = 0;
};

inline constexpr std::size_t layer_count = 7;
inline constexpr std::size_t effect_count = 9;
static_assert(static_cast<int>(Layer::stdio) == 1 && static_cast<int>(Layer::mpi) == 3 &&
                  static_cast<int>(Layer::other) == 6 && static_cast<int>(Effect::read) == 2 &&
                  static_cast<int>(Effect::wait) == 7 && static_cast<int>(Effect::other) == 8,
              "recordings hold these numbers");

/// Starts a process's file, which a program that it executes goes on with.
struct ProcessHeader {
  Signature signature = process_signature;
  std::int64_t pid = 0;
  std::int64_t start_ns = 0;  ///< Since 1970, at `first`.
  Moment first;
  Usage latest;
  std::uint64_t size = 0;           ///< Of the file, once all blocks that were begun are there.
  std::uint64_t bytes_dirtied = 0;  ///< What the kernel charged the process for this file.
  std::int32_t launcher_rank = -1;
  std::int32_t mpi_rank = -1;
  std::int32_t mpi_ranks = 0;
  std::int32_t lack = 0;  ///< The errno of the last failure to add a block, or `over_limit`.
  std::uint32_t has_exited = 0;
  std::uint32_t reserved = 0;
  FixedText<72> host{};
  FixedText<1024> arguments{};  ///< Each ends in a null character.
  std::array<std::array<Unlisted, effect_count>, layer_count> unlisted{};
};

inline constexpr std::int32_t over_limit = -1;

/// The header and every block start at a multiple of this.
inline constexpr std::uint64_t block_unit = 4096;
inline constexpr std::uint64_t largest_block = 256 * 1024;
inline constexpr std::uint64_t block_magic = 0x4b434c4252445250;  // "PRDRBLCK"

/// One thread fills a block with records, each a multiple of 8 bytes. The rest is zeros.
struct BlockHeader {
  std::uint64_t magic = block_magic;
  std::uint32_t size = 0;
  std::int32_t thread = 0;
};

enum class Kind : std::uint8_t { none, path, origin, calls, match, begin, end, usage };

/// Starts every record, and is written last, so that a killed process leaves no half of one.
struct alignas(4) Head {
  Kind kind = Kind::none;
  Layer layer = Layer::posix;  ///< Of an origin or a span.
  std::uint16_t count = 0;     ///< Of calls, or else of the bytes of text after the record.
};

/// Where a record starts in its file, divided by 8. 0 for none.
using Reference = std::uint32_t;
inline constexpr std::uint64_t largest_file = std::uint64_t{8} << 32;

/// Its text is a file's absolute path.
struct PathRecord {
  Head head;
  std::uint32_t reserved = 0;
};

/// A function, and a place that calls it. Its text is the function's name and the module's path.
struct OriginRecord {
  Head head;
  Effect effect = Effect::other;
  std::uint8_t name_size = 0;
  std::uint16_t reserved = 0;
  std::uint64_t address = 0;  ///< That the call returns to, as the module's file numbers them.
  std::uint64_t module_size = 0;
  std::int64_t module_modified_ns = 0;
};

/// Calls that follow each other closely, and each go on where the last one stopped. As a `match`,
/// it is one wildcard receive, and `offset` is the sender's rank.
struct CallsRecord {
  Head head;
  Reference origin = 0;
  Reference path = 0;
  std::uint32_t idle_ticks = 0;  ///< Between the calls.
  std::uint64_t start_ticks = 0;
  std::uint64_t end_ticks = 0;
  std::uint64_t bytes = 0;
  std::int64_t offset = -1;
};

/// The beginning of a span, whose text is its name, or the end of one.
struct MarkRecord {
  Head head;
  std::uint32_t depth = 0;  ///< How many spans of its layer the thread has open around it.
  std::uint64_t ticks = 0;
};

struct UsageRecord {
  Head head;
  std::uint32_t reserved = 0;
  Usage usage;
};

static_assert(sizeof(RunHeader) == 1280 && sizeof(ProcessHeader) == 2752 && sizeof(Head) == 4 &&
              sizeof(OriginRecord) == 32 && sizeof(CallsRecord) == 48 && sizeof(UsageRecord) == 64);

constexpr std::size_t padded(std::size_t size) { return (size + 7) / 8 * 8; }

}  // namespace perdure::recording
