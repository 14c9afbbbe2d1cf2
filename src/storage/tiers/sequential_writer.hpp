#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "base/file_system.hpp"

namespace perdure {

/// Turns appends of any size into large aligned writes, several at a time, with direct I/O where
/// the file system has it. Stable bytes that lie in their page as they will in the file's are
/// written from where they are.
class SequentialWriter {
 public:
  /// Destroy `file` before this object, whose buffers the kernel may still be reading.
  SequentialWriter(File& file, std::uint64_t expected_size)
      : file_(file), expected_size_(expected_size) {}

  Status append(ByteView bytes);
  Status append_stable(ByteView bytes);
  /// Writes the rest and waits for it. Doesn't sync.
  Status finish();

 private:
  static constexpr std::size_t buffer_size = 4 * mib;
  static constexpr std::size_t depth = 4;

  struct FreeBuffer {
    void operator()(std::byte* buffer) const;
  };

  Status copy_in(ByteView bytes);
  Status write_buffer();
  Status end_borrowing();
  Status allocate_for(std::uint64_t end);
  Status start_write(ByteView bytes);

  File& file_;
  std::uint64_t expected_size_;
  std::uint64_t allocated_ = 0;
  std::uint64_t written_ = 0;  ///< Bytes passed to the file; aligned until the end.
  bool started_ = false;
  /// What follows `written_` is either borrowed or buffered, never both.
  ByteView borrowed_;
  std::size_t buffered_ = 0;
  std::size_t current_ = 0;
  /// One more than there are writes in flight, so the next is always free.
  std::array<std::unique_ptr<std::byte[], FreeBuffer>, depth + 1> buffers_;
};

}  // namespace perdure
