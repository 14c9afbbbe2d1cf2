// Heaps and classes of memory, for perdure._heap.

#include "memory/classes/heap.hpp"

#include <cstring>

#include "bindings.hpp"
#include "regions.hpp"

namespace perdure::python {
namespace {

/// As numpy's vector loops like it.
constexpr std::size_t heap_array_alignment = 64;

/// Its arrays share it, so that it lasts as long as any does.
struct SharedHeap {
  std::shared_ptr<classes::Heap> heap;
};

nb::list list_memory_classes() {
  nb::list rows;
  for (const classes::MemoryClass& one : unlocked(classes::find_classes)) {
    nb::list nodes;
    for (const std::uint32_t node : one.nodes) nodes.append(node);
    rows.append(nb::make_tuple(to_text(one.name), nodes, one.bytes, one.latency_ns,
                               one.bandwidth_bytes_per_s, one.distance));
  }
  return rows;
}

nb::object allocate_in_heap(const SharedHeap& self, std::size_t size, bool zeroed) {
  void* const block = unlocked([&] { return self.heap->allocate(size, heap_array_alignment); });
  if (zeroed && size <= classes::Heap::largest_pooled) std::memset(block, 0, size);
  const auto give_back = [heap = self.heap](std::byte* bytes) { heap->free(bytes); };
  return numpy_of({static_cast<std::byte*>(block), give_back}, size);
}

}  // namespace

void bind_heap(nb::module_& module) {
  module.def("memory_classes", list_memory_classes);
  nb::class_<SharedHeap>(module, "Heap")
      .def("__init__",
           [](SharedHeap* self, nb::handle memory_class, bool strict) {
             const std::string wanted = from_text(memory_class);
             new (self) SharedHeap{unlocked([&] { return classes::Heap::create(wanted, strict); })};
           })
      .def("allocate", allocate_in_heap)
      .def("migrate",
           [](const SharedHeap& self, nb::handle memory_class) {
             const std::string wanted = from_text(memory_class);
             unlocked([&] { return self.heap->migrate(wanted); });
           })
      .def("memory_class", [](const SharedHeap& self) { return to_text(self.heap->class_name()); })
      .def("residence", [](const SharedHeap& self) {
        const classes::Residence found = unlocked([&] { return self.heap->residence(); });
        return nb::make_tuple(found.resident_bytes, found.placed_bytes);
      });
}

}  // namespace perdure::python
