#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/file_system.hpp"
#include "base/result.hpp"

struct inflate_state;

namespace perdure {

enum class Deflation : std::uint8_t { none, gzip, zlib };

struct FileRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// A window that slides over a range of a file, inflating it on the way. The range may hold several
/// compressed streams, one after the other.
class ByteWindow {
 public:
  static constexpr std::size_t largest = 16 * mib;
  /// So many zeros follow `rest()`, so that a scanner needs no test for the end.
  static constexpr std::size_t padding = 8;

  /// `file` must outlive it. It starts empty.
  ByteWindow(File& file, FileRange range, Deflation deflation);
  ~ByteWindow();

  std::string_view rest() const { return {buffer_.data() + start_, end_ - start_}; }
  void consume(std::size_t count) { start_ += count; }
  /// Of `rest()`, in inflated bytes.
  std::uint64_t position() const { return before_buffer_ + start_; }

  /// Adds to `rest()`, which may move. False at the end; an error if it would outgrow `largest`.
  Result<bool> extend();
  /// Whether `rest()` could be made to hold that many bytes.
  Result<bool> reach(std::size_t count);

  /// Whether the file ended before the range did, or the range inside a compressed stream.
  bool cut_off() const { return cut_off_; }

 private:
  Result<std::size_t> read_range(std::span<char> into);
  Result<std::size_t> inflate(std::span<char> into);
  Status load_input(std::size_t wanted);
  Result<bool> start_stream();

  File& file_;
  std::uint64_t offset_;  ///< Of the first byte not yet read or inflated.
  std::uint64_t limit_;
  Deflation deflation_;
  bool cut_off_ = false;

  std::vector<char> buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  std::uint64_t before_buffer_ = 0;

  std::unique_ptr<inflate_state> inflater_;
  bool in_stream_ = false;
  std::vector<std::uint8_t> input_;
  std::uint64_t input_offset_ = 0;
};

}  // namespace perdure
