#include "regions.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "base/allocation.hpp"
#include "bindings.hpp"
#include "device/scan.hpp"

namespace perdure::python {
namespace {

using namespace nb::literals;

ElementType type_named(std::string_view name) {
  for (int number = 0; number <= static_cast<int>(last_element_type); ++number) {
    if (name_of(static_cast<ElementType>(number)) == name) return static_cast<ElementType>(number);
  }
  return ElementType::opaque;
}

/// "float32", or "" if DLPack's type is none of Perdure's.
std::string type_of(const Memory& memory) {
  using Code = nb::dlpack::dtype_code;
  const nb::dlpack::dtype type = memory.array.dtype();
  const std::map<Code, std::string_view> families{{Code::Int, "int"},
                                                  {Code::UInt, "uint"},
                                                  {Code::Float, "float"},
                                                  {Code::Bfloat, "bfloat"},
                                                  {Code::Complex, "complex"}};
  if (type.lanes != 1) return "";
  if (static_cast<Code>(type.code) == Code::Bool) return type.bits == 8 ? "bool" : "";
  const auto family = families.find(static_cast<Code>(type.code));
  if (family == families.end()) return "";
  std::string name = fmt::format("{}{}", family->second, type.bits);
  return type_named(name) == ElementType::opaque ? "" : name;
}

bool is_contiguous(const Memory& memory) {
  std::int64_t cells = 1;
  for (std::size_t axis = memory.array.ndim(); axis-- > 0;) {
    if (memory.array.shape(axis) != 1 && memory.array.stride(axis) != cells) return false;
    cells *= static_cast<std::int64_t>(memory.array.shape(axis));
  }
  return true;
}

Status check_memory(const Region& region) {
  const std::uint64_t size = region.data.info->size_bytes();
  const nb::ndarray<nb::ro>& array = region.owner.array;
  if (size == 0) return {};
  if (!array.is_valid() || array.nbytes() != size || !is_contiguous(region.owner)) {
    return make_error(ErrorKind::internal, "\"{}\" isn't {} contiguous bytes",
                      region.data.info->name, size);
  }
  if (array.device_type() != nb::device::cpu::value &&
      array.device_type() != nb::device::cuda_host::value &&
      !device::Scan().may_be_on_device(region.data.view())) {
    return make_error(ErrorKind::invalid_argument, "\"{}\" is on a device that Perdure can't reach",
                      region.data.info->name);
  }
  return {};
}

Extents extents_at(const nb::dict& leaf, const char* key) {
  return leaf.contains(key) ? nb::cast<Extents>(leaf[key]) : Extents();
}

Region make_region(nb::handle name, const nb::dict& leaf, const Memory* memory,
                   device::Stream stream) {
  const auto type = nb::cast<std::string>(leaf["type"]);
  RegionInfo info{.name = from_text(name),
                  .kind = type == "bytes" ? RegionKind::serialized : RegionKind::array,
                  .type = type_named(type),
                  .element_size = nb::cast<std::uint64_t>(leaf["size"]),
                  .shape = extents_at(leaf, "shape"),
                  .global_shape = extents_at(leaf, "whole"),
                  .offset = extents_at(leaf, "offset")};
  if (const Status valid = check_region(info); !valid.ok()) raise(valid.error());
  Region region{{.info = std::make_shared<RegionInfo>(std::move(info)), .stream = stream}};
  if (memory != nullptr) {
    region.owner = *memory;
    region.data.bytes = static_cast<const std::byte*>(memory->array.data());
  }
  if (const Status valid = check_memory(region); !valid.ok()) raise(valid.error());
  return region;
}

void replicate(Region& region) {
  auto info = std::make_shared<RegionInfo>(*region.data.info);
  info->distribution = Distribution::replicated;
  region.data.info = std::move(info);
}

nb::bytes digest_of(const Region& region, bool with_bytes) {
  const Hash hash = unlocked([&]() -> Result<Hash> {
    Encoder out;
    encode(out, *region.data.info);
    if (with_bytes) {
      device::Scan scan;
      PERDURE_ASSIGN(const auto image,
                     device::HostImage::of(scan, region.data.view(), region.data.stream));
      out.hash(hash_bytes(image.bytes()));
    }
    return hash_bytes(out.bytes());
  });
  return python_bytes(std::as_bytes(std::span(&hash, 1)));
}

void copy_from(const Region& region, const Memory& source) {
  unlocked([&]() -> Status {
    const ByteView bytes(static_cast<const std::byte*>(source.array.data()), source.array.nbytes());
    if (bytes.size() != region.data.view().size())
      return Error{ErrorKind::internal, "sizes differ"};
    return device::write(region.buffer(), bytes);
  });
}

}  // namespace

std::vector<RegionData> data_of(const nb::list& regions) {
  std::vector<RegionData> data;
  data.reserve(regions.size());
  for (const nb::handle region : regions) data.push_back(nb::cast<const Region&>(region).data);
  return data;
}

nb::dict describe(const RegionInfo& info) {
  nb::dict leaf;
  leaf["type"] = std::string(info.kind == RegionKind::array ? name_of(info.type) : "bytes");
  leaf["size"] = info.element_size;
  leaf["shape"] = info.shape;
  return leaf;
}

nb::object numpy_of(std::shared_ptr<std::byte> bytes, std::uint64_t size) {
  using Owner = std::shared_ptr<std::byte>;
  void* const start = bytes.get();
  const nb::capsule owner(new Owner(std::move(bytes)),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  return nb::cast(nb::ndarray<nb::numpy, std::uint8_t>(start, {size}, owner));
}

nb::bytes python_bytes(ByteView bytes) { return nb::bytes(bytes.data(), bytes.size()); }

ByteView view_of(const nb::bytes& bytes) { return bytes_of({bytes.c_str(), bytes.size()}); }

void bind_regions(nb::module_& module) {
  const auto along_axes = [](const Memory& memory, const std::int64_t* values) {
    return std::vector<std::int64_t>(values, values + memory.array.ndim());
  };
  nb::class_<Memory>(module, "Memory")
      .def(
          "__init__",
          [](Memory* self, nb::ndarray<nb::ro> array) { new (self) Memory{std::move(array)}; },
          "array"_a.noconvert())
      .def_prop_ro(
          "address",
          [](const Memory& self) { return reinterpret_cast<std::uintptr_t>(self.array.data()); })
      .def_prop_ro("shape",
                   [=](const Memory& self) { return along_axes(self, self.array.shape_ptr()); })
      .def_prop_ro("strides",
                   [=](const Memory& self) { return along_axes(self, self.array.stride_ptr()); })
      .def_prop_ro("type", type_of)
      .def_prop_ro("size", [](const Memory& self) { return self.array.itemsize(); })
      .def_prop_ro("is_contiguous", is_contiguous);
  nb::class_<Region>(module, "Region")
      .def("replicate", replicate)
      .def("digest", digest_of, "with_bytes"_a)
      .def("copy_from", copy_from, "source"_a);
  module.def("region", make_region, "name"_a, "leaf"_a, "memory"_a.none(), "stream"_a.none());
  module.def(
      "allocate", [](std::uint64_t size) { return numpy_of(allocate_array(size), size); },
      "size"_a);
}

}  // namespace perdure::python
