#pragma once

#include <memory>
#include <string>

#include "base/file_system.hpp"
#include "storage/arrays/array.hpp"

namespace perdure::arrays {

/// A file, or a member of an archive. Thread-safe.
class ByteSource {
 public:
  /// `label` names it in messages.
  ByteSource(std::string label, std::uint64_t size) : label_(std::move(label)), size_(size) {}
  virtual ~ByteSource() = default;

  const std::string& label() const { return label_; }
  std::uint64_t size() const { return size_; }
  bool has(std::uint64_t offset, std::uint64_t count) const {
    return offset <= size_ && count <= size_ - offset;
  }

  /// Fills all of `into`, or says that the source is cut off.
  Status read(std::uint64_t offset, MutableBytes into);
  /// The caller bounds `count`.
  Result<std::string> read_text(std::uint64_t offset, std::uint64_t count);

  /// "`label` is damaged: `why`"
  [[nodiscard]] Error damaged(std::string_view why) const;
  /// For a header by which it should have `needed` bytes.
  [[nodiscard]] Error wrong_size(std::uint64_t needed) const;

 private:
  /// The range is within the source, and isn't empty.
  virtual Status fill(std::uint64_t offset, MutableBytes into) = 0;

  std::string label_;
  std::uint64_t size_;
};

/// Refuses anything but a regular file with something in it. Its label is its path.
Result<std::shared_ptr<ByteSource>> open_source(const std::string& path, ReadMeter meter);

/// The little-endian number in `width` bytes from `offset`.
std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t width);
void append_number(std::string& bytes, std::uint64_t value, std::size_t width);

}  // namespace perdure::arrays
