#include "storage/tiers/sequential_writer.hpp"

#include <gtest/gtest.h>

#include <array>

#include "ground.hpp"
#include "support/sandbox.hpp"

namespace perdure {
namespace {

using Traits = SimulatedFileSystem::Traits;

constexpr std::size_t page = direct_alignment;
/// The writer's own thresholds: the least that it borrows, and the size of its buffers.
constexpr std::size_t borrowed = 256 * kib;
constexpr std::size_t buffer = 4 * mib;

struct Piece {
  std::size_t start = 0;  ///< In stable_memory().
  std::size_t size = 0;
  bool stable = false;
};

/// Starts at a page.
ByteView stable_memory() {
  static const Bytes bytes = seeded_bytes(7 * buffer + page, 1);
  const auto address = reinterpret_cast<std::uintptr_t>(bytes.data());
  return ByteView(bytes).subspan(round_up(address, page) - address, 7 * buffer);
}

/// Sizes near each threshold, from places that continue the last piece, lie in their page as they
/// will in the file, or neither.
std::vector<Piece> random_pieces(std::uint64_t seed) {
  constexpr std::array sizes{0UL, 0UL, page, page, 3 * page, borrowed, borrowed, mib, buffer};
  std::mt19937_64 random(seed);
  std::vector<Piece> pieces;
  std::size_t written = 0;
  std::size_t end = 0;
  for (std::size_t left = 1 + random() % 8; left > 0; --left) {
    const std::array nudges{0UL, 0UL, 1UL, page - 1, random() % page};
    const std::size_t nudged = sizes[random() % sizes.size()] + nudges[random() % nudges.size()];
    const std::size_t size = nudged >= page && random() % 2 == 0 ? nudged - page : nudged;
    const std::array starts{end, end, random() % 64 * page + written % page, random() % mib};
    std::size_t start = starts[random() % starts.size()];
    if (start + size > stable_memory().size()) start = 0;
    pieces.push_back({start, size, random() % 3 != 0});
    written += size;
    end = start + size;
  }
  return pieces;
}

Status write_pieces(SequentialWriter& writer, const std::vector<Piece>& pieces) {
  for (const Piece& piece : pieces) {
    const ByteView bytes = stable_memory().subspan(piece.start, piece.size);
    if (piece.stable) {
      PERDURE_TRY(writer.append_stable(bytes));
      continue;
    }
    std::string passing(text_of(bytes));
    PERDURE_TRY(writer.append(bytes_of(passing)));
    passing.assign(passing.size(), '?');
  }
  return writer.finish();
}

Status write_file(FileSystem& files, const std::string& path, const std::vector<Piece>& pieces,
                  std::uint64_t expected_size) {
  PERDURE_ASSIGN(auto file, files.create(path));
  SequentialWriter writer(*file, expected_size);
  Status written = write_pieces(writer, pieces);
  file.reset();
  return written;
}

bool holds_exactly(File& file, const std::vector<Piece>& pieces) {
  std::uint64_t offset = 0;
  for (const Piece& piece : pieces) {
    std::string found(piece.size, '\0');
    if (!file.read_at(offset, std::as_writable_bytes(std::span(found))).ok()) return false;
    if (found != text_of(stable_memory().subspan(piece.start, piece.size))) return false;
    offset += piece.size;
  }
  return file.size().value_or(UINT64_MAX) == offset;
}

struct Place {
  std::string name;
  Ground::Traits traits;

  friend void PrintTo(const Place& place, std::ostream* out) { *out << place.name; }
};

class SequentialWriterOn : public ::testing::TestWithParam<Place> {
 protected:
  void expect_round_trip(const std::vector<Piece>& pieces, std::uint64_t expected_size = 0) {
    FileSystem& files = ground_.files();
    const std::string path = ground_.path("file");
    const Status written = write_file(files, path, pieces, expected_size);
    ASSERT_TRUE(written.ok()) << written.error().message;
    EXPECT_TRUE(holds_exactly(**files.open(path), pieces));
    ASSERT_OK(files.remove_file(path));
    ASSERT_OK(files.sync_directory(parent_of(path)));
  }

 private:
  Ground ground_{GetParam().traits};
};

TEST_P(SequentialWriterOn, AnyMixOfAppendsGivesTheBytesInOrder) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    expect_round_trip(random_pieces(seed), seed % 3 * mib);
  }
}

TEST_P(SequentialWriterOn, StableBytesMayStartAnywhereInAPageOfMemoryOrOfTheFile) {
  constexpr std::array offsets{0UL, 1UL, 16UL, 512UL, page - 1};
  for (const std::size_t in_file : offsets) {
    for (const std::size_t in_memory : offsets) {
      SCOPED_TRACE(fmt::format("{} into the file, {} into memory", in_file, in_memory));
      expect_round_trip({{mib, in_file, false}, {in_memory, borrowed, true}, {mib, 7, false}});
    }
  }
}

TEST_P(SequentialWriterOn, ABufferIsNotReusedWhileItIsBeingWritten) {
  expect_round_trip({{1, stable_memory().size() - 1, true}});
}

TEST_P(SequentialWriterOn, ALongRunOfStableBytesMayComeInPieces) {
  expect_round_trip(
      {{0, buffer + 5, true}, {buffer + 5, 9, true}, {buffer + 14, 5 * buffer, true}});
}

INSTANTIATE_TEST_SUITE_P(
    , SequentialWriterOn,
    ::testing::Values(Place{"Real", std::nullopt}, Place{"Simulated", Traits{}},
                      Place{"WithoutDirectWrites", Traits{.direct_io = false}}),
    ::testing::PrintToStringParamName());

TEST(SequentialWriter, ReportsTheFailureOfAnyCallHoweverLateItComes) {
  std::vector<Piece> pieces;
  for (std::size_t index = 0; index < 8; ++index) pieces.push_back({index * mib, borrowed, true});
  pieces.push_back({0, page + 1, false});
  for (std::size_t call = 0;; ++call) {
    SimulatedFileSystem files;
    files.inject({.call = call, .error = EIO});
    const Status written = write_file(files, "/file", pieces, 3 * mib);
    if (!files.struck()) {
      EXPECT_GT(call, pieces.size());
      break;
    }
    EXPECT_TRUE(written.is(ErrorKind::io)) << "call " << call;
  }
}

}  // namespace
}  // namespace perdure
