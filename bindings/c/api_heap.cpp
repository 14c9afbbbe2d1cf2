// The C functions of heaps and classes of memory.

#include <perdure/heap.h>

#include "c/boundary.hpp"
#include "memory/classes/heap.hpp"

using namespace perdure;

struct perdure_heap {
  std::unique_ptr<classes::Heap> heap;
};

perdure_status perdure_memory_classes(perdure_status (*visit)(void* context,
                                                              const perdure_memory_class* found),
                                      void* context) {
  return guard([&]() -> Result<perdure_status> {
    PERDURE_TRY(require(reinterpret_cast<const void*>(visit), "the function to call"));
    PERDURE_ASSIGN(const auto found, classes::find_classes());
    for (const classes::MemoryClass& one : found) {
      const perdure_memory_class shown{
          sizeof(shown), one.name.c_str(), one.nodes.data(),          one.nodes.size(),
          one.bytes,     one.latency_ns,   one.bandwidth_bytes_per_s, one.distance};
      if (const perdure_status status = visit(context, &shown); status != PERDURE_OK) return status;
    }
    return PERDURE_OK;
  });
}

perdure_status perdure_heap_open(const char* memory_class, uint32_t flags, perdure_heap** heap) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(heap, "the place for the heap"));
    *heap = nullptr;
    PERDURE_TRY(require(memory_class, "the class of memory"));
    if (flags > PERDURE_HEAP_STRICT) {
      return make_error(ErrorKind::unsupported, "the heap's flags need a newer Perdure than {}",
                        PERDURE_VERSION_TEXT);
    }
    PERDURE_ASSIGN(auto made, classes::Heap::create(memory_class, flags == PERDURE_HEAP_STRICT));
    *heap = std::make_unique<perdure_heap>(perdure_heap{std::move(made)}).release();
    return {};
  });
}

void perdure_heap_close(perdure_heap* heap) { delete heap; }

perdure_status perdure_heap_allocate(perdure_heap* heap, size_t size, size_t alignment,
                                     void** block) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(block, "the place for the block"));
    *block = nullptr;
    PERDURE_TRY(require(heap, "the heap"));
    PERDURE_ASSIGN(*block,
                   heap->heap->allocate(size, alignment == 0 ? alignof(max_align_t) : alignment));
    return {};
  });
}

void perdure_heap_free(perdure_heap* heap, void* block) {
  if (heap != nullptr) heap->heap->free(block);
}

perdure_status perdure_heap_migrate(perdure_heap* heap, const char* memory_class) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(heap, "the heap"));
    PERDURE_TRY(require(memory_class, "the class of memory"));
    return heap->heap->migrate(memory_class);
  });
}

const char* perdure_heap_class(perdure_heap* heap) {
  const char* name = nullptr;
  guard([&]() -> Status {
    PERDURE_TRY(require(heap, "the heap"));
    name = heap->heap->class_name().c_str();
    return {};
  });
  return name;
}

perdure_status perdure_heap_residence(perdure_heap* heap, uint64_t* resident_bytes,
                                      uint64_t* placed_bytes) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(heap, "the heap"));
    PERDURE_ASSIGN(const classes::Residence found, heap->heap->residence());
    if (resident_bytes != nullptr) *resident_bytes = found.resident_bytes;
    if (placed_bytes != nullptr) *placed_bytes = found.placed_bytes;
    return {};
  });
}
