#pragma once

// Pooled objects and sharing in C++17, a header-only wrapper of pool.h, which has the contracts:
//
//     perdure::Pool pool{"pool://node7:7500/run"};
//     pool.put("mesh", mesh);                              // any contiguous container
//     mesh = pool.get<double>("mesh");
//
//     perdure::Publisher mine{pool, "edge/0"};
//     mine.publish(edge);
//     perdure::Subscriber theirs{pool, "edge/1"};
//     const double* next = theirs.read({/*versions*/ 2}).as<double>();

#include <perdure/pool.h>

#include <chrono>
#include <cstdint>
#include <iterator>
#include <memory>
#include <perdure/detail/calls.hpp>
#include <string>
#include <type_traits>
#include <vector>

namespace perdure {
inline namespace v1 {
namespace detail {

template <class Container>
std::size_t size_in_bytes(const Container& values) {
  using Element = std::remove_reference_t<decltype(*std::data(values))>;
  static_assert(std::is_trivially_copyable_v<Element>, "only plain data can leave the process");
  static_assert(!std::is_array_v<Container> || !std::is_same_v<Element, const char>,
                "pass text as a std::string_view, which has no null character at its end");
  return std::size(values) * sizeof(Element);
}

template <class T>
std::size_t count_of(std::uint64_t bytes) {
  static_assert(std::is_trivially_copyable_v<T>, "only plain data can leave the process");
  if (bytes % sizeof(T) == 0) return static_cast<std::size_t>(bytes / sizeof(T));
  throw Error(PERDURE_ERROR_MISMATCH, std::to_string(bytes) + " bytes are no whole number of " +
                                          std::to_string(sizeof(T)) + "-byte elements");
}

}  // namespace detail

class Object {
 public:
  std::uint64_t size() const noexcept { return size_; }
  void read(std::uint64_t offset, void* buffer, std::size_t bytes) const {
    detail::check_status(perdure_object_read(handle_.get(), offset, buffer, bytes));
  }

 private:
  friend class Pool;
  Object(perdure_object* handle, std::uint64_t size) : handle_(handle), size_(size) {}

  std::unique_ptr<perdure_object, detail::Closer<perdure_object_close>> handle_;
  std::uint64_t size_;
};

class Pool {
 public:
  struct Entry {
    std::string name;  ///< That of a folder ends in a slash.
    std::uint64_t size;
  };

  explicit Pool(const std::string& url = {}) {
    perdure_pool* opened = nullptr;
    detail::check_status(perdure_pool_open(detail::whole_name(url), &opened));
    handle_.reset(opened);
  }

  void put(const std::string& key, const void* data, std::size_t bytes) const {
    detail::check_status(perdure_pool_put(handle(), detail::whole_name(key), data, bytes));
  }
  template <class Container>
  void put(const std::string& key, const Container& values) const {
    put(key, std::data(values), detail::size_in_bytes(values));
  }

  Object open(const std::string& key) const {
    perdure_object* opened = nullptr;
    std::uint64_t size = 0;
    detail::check_status(perdure_object_open(handle(), detail::whole_name(key), &opened, &size));
    return {opened, size};
  }
  template <class T>
  std::vector<T> get(const std::string& key) const {
    const Object object = open(key);
    std::vector<T> values(detail::count_of<T>(object.size()));
    object.read(0, values.data(), values.size() * sizeof(T));
    return values;
  }

  void remove(const std::string& key) const {
    detail::check_status(perdure_pool_remove(handle(), detail::whole_name(key)));
  }

  std::vector<Entry> list(const std::string& folder = {}) const {
    std::vector<Entry> entries;
    const auto add = [](void* context, const char* name, std::uint64_t size) -> perdure_status {
      try {
        static_cast<std::vector<Entry>*>(context)->push_back({name, size});
        return PERDURE_OK;
      } catch (const std::bad_alloc&) {
        return perdure_fail(PERDURE_ERROR_NO_SPACE, "no memory is left for a listing");
      }
    };
    detail::check_status(perdure_pool_list(handle(), detail::whole_name(folder), add, &entries));
    return entries;
  }

  perdure_pool* handle() const noexcept { return handle_.get(); }

 private:
  std::unique_ptr<perdure_pool, detail::Closer<perdure_pool_close>> handle_;
};

class Publisher {
 public:
  Publisher(const Pool& pool, const std::string& key) {
    perdure_publisher* opened = nullptr;
    detail::check_status(perdure_publisher_open(pool.handle(), detail::whole_name(key), &opened));
    handle_.reset(opened);
  }

  /// Returns the version.
  std::uint64_t publish(const void* data, std::size_t bytes) {
    std::uint64_t version = 0;
    detail::check_status(perdure_publish(handle_.get(), data, bytes, &version));
    return version;
  }
  template <class Container>
  std::uint64_t publish(const Container& values) {
    return publish(std::data(values), detail::size_in_bytes(values));
  }

 private:
  std::unique_ptr<perdure_publisher, detail::Closer<perdure_publisher_close>> handle_;
};

/// As perdure_staleness.
struct Staleness {
  std::uint64_t versions = 0;
  std::chrono::duration<double> age{0};
  std::uint64_t at_least = 0;
  std::chrono::duration<double> wait{0};
};

/// It lasts until its subscriber's next read that succeeds.
struct Publication {
  const void* data = nullptr;
  std::size_t bytes = 0;
  std::uint64_t version = 0;

  template <class T>
  const T* as() const noexcept {
    return static_cast<const T*>(data);
  }
  template <class T>
  std::size_t count() const {
    return detail::count_of<T>(bytes);
  }
};

class Subscriber {
 public:
  Subscriber(const Pool& pool, const std::string& key) {
    perdure_subscriber* opened = nullptr;
    detail::check_status(perdure_subscriber_open(pool.handle(), detail::whole_name(key), &opened));
    handle_.reset(opened);
  }

  Publication read(const Staleness& bound = {}) {
    const perdure_staleness given{sizeof given, bound.versions, bound.age.count(), bound.at_least,
                                  bound.wait.count()};
    Publication got;
    detail::check_status(
        perdure_subscriber_read(handle_.get(), &given, &got.data, &got.bytes, &got.version));
    return got;
  }

 private:
  std::unique_ptr<perdure_subscriber, detail::Closer<perdure_subscriber_close>> handle_;
};

}  // namespace v1
}  // namespace perdure
