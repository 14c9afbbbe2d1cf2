#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/result.hpp"

namespace perdure::far {

std::uint64_t system_page_size();

/// Private memory that starts as zeros, and costs nothing until it is touched. The child of a fork
/// gets SIGSEGV at its addresses.
class Mapping {
 public:
  /// For pages of `page_size`. It gets huge pages if each is made of whole ones, and otherwise
  /// never, since one would fill its neighbours.
  static Result<Mapping> for_pages(std::uint64_t size, std::uint64_t page_size);
  /// With huge pages or not, as the system prefers.
  static Result<Mapping> ordinary(std::uint64_t size);

  Mapping(Mapping&& other) noexcept
      : whole_(std::exchange(other.whole_, nullptr)),
        whole_size_(other.whole_size_),
        data_(other.data_),
        size_(other.size_) {}
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping();

  std::byte* data() const { return data_; }
  std::uint64_t size() const { return size_; }

  /// How many pages of `page_size` are in memory, at least in part.
  std::uint64_t resident_pages(std::uint64_t page_size) const;

 private:
  Mapping() = default;
  static Result<Mapping> aligned(std::uint64_t size, std::uint64_t alignment);

  void* whole_ = nullptr;
  std::uint64_t whole_size_ = 0;
  std::byte* data_ = nullptr;
  std::uint64_t size_ = 0;
};

}  // namespace perdure::far
