#include <nanobind/ndarray.h>

#include "base/keep_until_exit.hpp"
#include "bindings.hpp"
#include "memory/far/region.hpp"

namespace perdure::python {
namespace {

/// Arrays keep it alive.
struct FarHandle {
  std::shared_ptr<far::Region> region;
};

void close_far_region(far::Region* region) {
  if (!region->may_be_destroyed()) return keep_until_exit(region);
  delete region;
}

FarHandle open_far_region(nb::handle name, std::uint64_t size, nb::handle url, double local_share,
                          std::uint64_t local_bytes, std::uint64_t page_size,
                          std::uint64_t prefetch_bytes) {
  const std::string text = from_text(name);
  const far::Options options{.url = from_text(url),
                             .wishes = {local_share, local_bytes, page_size, prefetch_bytes}};
  return {{unlocked([&] { return far::Region::open(text, size, options); }).release(),
           close_far_region}};
}

nb::object far_bytes(const FarHandle& self) {
  const nb::capsule owner(new FarHandle(self),
                          [](void* held) noexcept { delete static_cast<FarHandle*>(held); });
  return nb::cast(
      nb::ndarray<nb::numpy, std::uint8_t>(self.region->data(), {self.region->size()}, owner));
}

nb::dict far_statistics(const FarHandle& self) {
  const perdure_far_statistics counts = unlocked([&] { return self.region->statistics(); }).counts;
  nb::dict fields;
  for (const far::CountField& field : far::count_fields) fields[field.name] = counts.*field.member;
  fields["stalled_seconds"] = counts.stalled_seconds;
  fields["lifetime_seconds"] = counts.lifetime_seconds;
  return fields;
}

}  // namespace

void bind_far(nb::module_& module) {
  nb::class_<FarHandle>(module, "FarRegion")
      .def_static("open", open_far_region)
      .def("bytes", far_bytes)
      .def("statistics", far_statistics)
      .def("check", [](const FarHandle& self) { unlocked([&] { return self.region->check(); }); })
      .def("pin",
           [](const FarHandle& self, std::uint64_t offset, std::uint64_t size) {
             unlocked([&] { return self.region->pin(offset, size); });
           })
      .def("unpin",
           [](const FarHandle& self, std::uint64_t offset, std::uint64_t size) {
             unlocked([&] { return self.region->unpin(offset, size); });
           })
      .def("advise",
           [](const FarHandle& self, std::uint64_t offset, std::uint64_t size, int advice) {
             unlocked([&] { return self.region->advise(offset, size, advice); });
           });
}

}  // namespace perdure::python
