#pragma once

// std::pmr resources for classes of memory, a header-only wrapper of heap.h, which has the
// contracts:
//
//     perdure::Heap history{"cxl,remote,local"};           // the first that this machine has
//     std::pmr::vector<double> samples{&history};
//     history.migrate("local");                            // pointers stay valid

#include <perdure/heap.h>

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <new>
#include <perdure/detail/calls.hpp>
#include <string>
#include <vector>

namespace perdure {
inline namespace v1 {

struct MemoryClass {
  std::string name;
  std::vector<std::uint32_t> nodes;
  std::uint64_t bytes;
  std::uint64_t latency_ns;
  std::uint64_t bytes_per_second;
  std::uint64_t distance;
};

inline std::vector<MemoryClass> memory_classes() {
  std::vector<MemoryClass> all;
  const auto add = [](void* context, const perdure_memory_class* found) -> perdure_status {
    try {
      static_cast<std::vector<MemoryClass>*>(context)->push_back(
          {found->name, std::vector<std::uint32_t>(found->nodes, found->nodes + found->node_count),
           found->bytes, found->latency_ns, found->bytes_per_second, found->distance});
      return PERDURE_OK;
    } catch (const std::bad_alloc&) {
      return perdure_fail(PERDURE_ERROR_NO_SPACE, "no memory for the list of classes");
    }
  };
  detail::check_status(perdure_memory_classes(add, &all));
  return all;
}

/// It must outlive the containers that use it. An allocation that fails throws std::bad_alloc, and
/// leaves the cause in perdure_last_error.
class Heap : public std::pmr::memory_resource {
 public:
  struct Residence {
    std::uint64_t resident_bytes;
    std::uint64_t placed_bytes;
  };

  explicit Heap(const std::string& memory_class, std::uint32_t flags = 0) {
    perdure_heap* opened = nullptr;
    detail::check_status(perdure_heap_open(detail::whole_name(memory_class), flags, &opened));
    handle_.reset(opened);
  }
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  void migrate(const std::string& memory_class) {
    detail::check_status(perdure_heap_migrate(handle(), detail::whole_name(memory_class)));
  }

  std::string memory_class() const {
    const char* const name = perdure_heap_class(handle());
    if (name == nullptr) throw std::bad_alloc();
    return name;
  }

  Residence residence() const {
    Residence found{};
    detail::check_status(
        perdure_heap_residence(handle(), &found.resident_bytes, &found.placed_bytes));
    return found;
  }

  perdure_heap* handle() const noexcept { return handle_.get(); }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* block = nullptr;
    if (perdure_heap_allocate(handle(), bytes, alignment, &block) < 0) throw std::bad_alloc();
    return block;
  }
  void do_deallocate(void* block, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    perdure_heap_free(handle(), block);
  }
  bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::unique_ptr<perdure_heap, detail::Closer<perdure_heap_close>> handle_;
};

}  // namespace v1
}  // namespace perdure
