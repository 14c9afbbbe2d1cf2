#pragma once

// Far regions in C++17, a header-only wrapper of far.h, which has the contracts:
//
//     perdure::FarOptions options;
//     options.local_share = 0.25;                          // the URL is in PERDURE_POOL
//     perdure::FarArray<double> grid{"grid", rows * cols, options};
//     grid[i] += 1;
//     heat.protect("grid", grid);

#include <perdure/far.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <perdure/detail/calls.hpp>
#include <string>
#include <type_traits>
#include <utility>

namespace perdure {
inline namespace v1 {

/// As perdure_far_options.
struct FarOptions {
  std::string url;
  double local_share = 0.25;
  std::size_t local_bytes = 0;
  std::size_t page_size = 0;
  std::size_t prefetch_bytes = std::size_t{4} << 20;
  std::function<void(const Error&)> on_failure;  ///< It must not throw.
};

enum class FarAdvice : perdure_far_advice {
  normal = PERDURE_FAR_NORMAL,
  random = PERDURE_FAR_RANDOM,
  sequential = PERDURE_FAR_SEQUENTIAL,
  prefetch = PERDURE_FAR_PREFETCH,
  page_out = PERDURE_FAR_PAGE_OUT,
  discard = PERDURE_FAR_DISCARD,
};

using FarStatistics = perdure_far_statistics;

/// Offsets and sizes are in bytes. One that has been moved from is empty.
class FarRegion {
 public:
  FarRegion(const std::string& name, std::size_t size, const FarOptions& options = {}) {
    perdure_far_options given = PERDURE_FAR_OPTIONS_INIT;
    given.url = detail::whole_name(options.url);
    given.local_share = options.local_share;
    given.local_bytes = options.local_bytes;
    given.page_size = options.page_size;
    given.prefetch_bytes = options.prefetch_bytes;
    if (options.on_failure) {
      on_failure_ = std::make_unique<Callback>(options.on_failure);
      given.context = on_failure_.get();
      given.on_failure = [](void* context, perdure_status status, const char* message) noexcept {
        (*static_cast<Callback*>(context))(Error(status, message));
      };
    }
    detail::check_status(perdure_far_open(detail::whole_name(name), size, &given, &handle_));
    data_ = perdure_far_data(handle_);
    size_ = size;
  }
  FarRegion(FarRegion&& other) noexcept { swap(other); }
  FarRegion& operator=(FarRegion&& other) noexcept {
    FarRegion(std::move(other)).swap(*this);
    return *this;
  }
  ~FarRegion() { perdure_far_close(handle_); }

  void swap(FarRegion& other) noexcept {
    std::swap(on_failure_, other.on_failure_);
    std::swap(handle_, other.handle_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  void* data() const noexcept { return data_; }
  std::size_t size() const noexcept { return size_; }

  void pin(std::size_t offset, std::size_t bytes) const {
    detail::check_status(perdure_far_pin(handle_, offset, bytes));
  }
  void unpin(std::size_t offset, std::size_t bytes) const {
    detail::check_status(perdure_far_unpin(handle_, offset, bytes));
  }
  void advise(FarAdvice advice, std::size_t offset, std::size_t bytes) const {
    detail::check_status(
        perdure_far_advise(handle_, offset, bytes, static_cast<perdure_far_advice>(advice)));
  }
  void advise(FarAdvice advice) const { advise(advice, 0, size_); }
  void check() const { detail::check_status(perdure_far_check(handle_)); }

  FarStatistics statistics() const {
    FarStatistics counts = PERDURE_FAR_STATISTICS_INIT;
    detail::check_status(perdure_far_get_statistics(handle_, &counts));
    return counts;
  }

  perdure_far* handle() const noexcept { return handle_; }

 private:
  using Callback = std::function<void(const Error&)>;

  std::unique_ptr<Callback> on_failure_;
  perdure_far* handle_ = nullptr;
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// A fixed number of elements, whose bytes start as zeros. Ranges count elements.
/// Checkpointer::protect takes it, and follows it through swaps.
template <class T>
class FarArray {
  static_assert(std::is_trivially_copyable_v<T>, "no constructor or destructor is run");

 public:
  using value_type = T;

  FarArray(const std::string& name, std::size_t count, const FarOptions& options = {})
      : region_(name, bytes_of(count), options) {}

  T* data() noexcept { return static_cast<T*>(region_.data()); }
  const T* data() const noexcept { return static_cast<const T*>(region_.data()); }
  std::size_t size() const noexcept { return region_.size() / sizeof(T); }
  T& operator[](std::size_t index) noexcept { return data()[index]; }
  const T& operator[](std::size_t index) const noexcept { return data()[index]; }
  T* begin() noexcept { return data(); }
  T* end() noexcept { return data() + size(); }
  const T* begin() const noexcept { return data(); }
  const T* end() const noexcept { return data() + size(); }

  void pin(std::size_t first, std::size_t count) const {
    region_.pin(bytes_of(first), bytes_of(count));
  }
  void unpin(std::size_t first, std::size_t count) const {
    region_.unpin(bytes_of(first), bytes_of(count));
  }
  void advise(FarAdvice advice, std::size_t first, std::size_t count) const {
    region_.advise(advice, bytes_of(first), bytes_of(count));
  }
  void advise(FarAdvice advice) const { region_.advise(advice); }
  FarStatistics statistics() const { return region_.statistics(); }

  const FarRegion& region() const noexcept { return region_; }

 private:
  static std::size_t bytes_of(std::size_t count) {
    if (count <= std::numeric_limits<std::size_t>::max() / sizeof(T)) return count * sizeof(T);
    throw Error(PERDURE_ERROR_INVALID_ARGUMENT,
                std::to_string(count) + " elements are more than memory can hold");
  }

  FarRegion region_;
};

}  // namespace v1
}  // namespace perdure
