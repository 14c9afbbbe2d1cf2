// Reads the regions that Python asks for by shard and name. All calls here are collective.

#include "reader.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <map>

#include "bindings.hpp"
#include "regions.hpp"

namespace perdure::python {
namespace {

/// A shard, where its region goes, and whether other ranks are likely to want the same.
using Request = std::tuple<std::uint32_t, const Region*, bool>;

bool can_supply(const RegionInfo& stored, const RegionInfo& wanted) {
  if (!stored.has_same_elements(wanted) || stored.global_shape != wanted.global_shape) return false;
  if (!stored.is_box()) return stored.shape == wanted.shape;
  return intersection(box_of(stored), box_of(wanted)) == box_of(wanted);
}

Status check_requests(ShardSet& shards, const std::vector<Request>& requests) {
  std::map<std::uint32_t, std::vector<const RegionInfo*>> by_shard;
  for (const auto& [shard, region, is_shared] : requests) {
    by_shard[shard].push_back(region->data.info.get());
  }
  std::vector<std::uint32_t> needed;
  needed.reserve(by_shard.size());
  for (const auto& [shard, regions] : by_shard) needed.push_back(shard);
  return shards.for_each(needed, [&](ShardReader& reader) -> Status {
    for (const RegionInfo* wanted : by_shard[reader.manifest().shard.rank]) {
      const StoredRegion* const stored = reader.find_region(wanted->name);
      if (stored != nullptr && can_supply(*stored->info, *wanted)) continue;
      return make_error(ErrorKind::damaged, "region \"{}\" isn't what the outline says",
                        wanted->name);
    }
    return {};
  });
}

/// What all ranks want alike is read by rank 0 alone, and broadcast.
Result<std::unique_ptr<Transfer>> plan_transfer(ShardSet& shards,
                                                const std::vector<Request>& requests) {
  Encoder shared;
  for (const auto& [shard, region, is_shared] : requests) {
    if (is_shared) encode(shared, *region->data.info);
  }
  const std::uint64_t hash = hash_bytes(shared.bytes()).low;
  std::array<std::uint64_t, 2> least{hash, ~hash};
  PERDURE_TRY(shards.group().reduce(least, Reduce::minimum));
  const bool broadcasts = shards.group().size() > 1 && least[0] == ~least[1];

  RankPlan plan;
  std::vector<Request> read_here;
  for (const Request& request : requests) {
    const auto& [shard, region, is_shared] = request;
    Grant& grant = plan.grants.emplace_back(Grant{region->data.info, {}, broadcasts && is_shared});
    if (grant.is_common) plan.common.push_back({shard, grant.info});
    if (!grant.is_common) grant.supplies = {{shard}};
    if (!grant.is_common || shards.group().rank() == 0) read_here.push_back(request);
  }
  PERDURE_TRY(check_requests(shards, read_here));
  return std::make_unique<Transfer>(shards, std::move(plan));
}

void transfer_regions(Reader& reader, const std::vector<Request>& requests, bool fills) {
  unlocked([&]() -> Status {
    PERDURE_ASSIGN(StoredVersion* const version, reader.current());
    PERDURE_ASSIGN(const auto transfer, plan_transfer(version->shards(), requests));
    if (!fills) return transfer->check(/*keep_bytes=*/0);
    std::vector<std::byte*> buffers;
    buffers.reserve(requests.size());
    for (const Request& request : requests) buffers.push_back(std::get<1>(request)->buffer());
    const std::shared_ptr<void> filling = reader.session->begin_filling();
    return transfer->fill(buffers);
  });
}

nb::dict read_from_each(Reader& reader, const std::string& name,
                        const std::vector<std::uint32_t>& shards) {
  std::map<std::uint32_t, Bytes> found;
  unlocked([&]() -> Status {
    PERDURE_ASSIGN(StoredVersion* const version, reader.current());
    return version->shards().for_each(shards, [&](ShardReader& shard) -> Status {
      const StoredRegion* const region = shard.find_region(name);
      if (region == nullptr) return {};
      Bytes& bytes = found[shard.manifest().shard.rank] = Bytes(region->info->size_bytes());
      const ShardReader::Target target{region, bytes.data()};
      return shard.read({&target, 1});
    });
  });
  nb::dict converted;
  for (const auto& [shard, bytes] : found) converted[nb::int_(shard)] = python_bytes(bytes);
  return converted;
}

nb::dict inspect_regions(Reader& reader) {
  StoredVersion* const version = unlocked([&] { return reader.current(); });
  unlocked([&] { return version->inspect(); });
  nb::dict leaves;
  for (const SharedInfo& region : version->regions())
    leaves[to_text(region->name)] = describe(*region);
  return leaves;
}

void read_inspected(Reader& reader, const Region& region) {
  unlocked([&]() -> Status {
    PERDURE_ASSIGN(StoredVersion* const version, reader.current());
    const SharedInfo stored = version->find(region.data.info->name);
    if (!stored || stored->size_bytes() != region.data.info->size_bytes()) {
      return Error{ErrorKind::internal, "that region wasn't inspected"};
    }
    return version->read(stored, region.buffer());
  });
}

}  // namespace

void bind_reader(nb::module_& module) {
  const auto write_of = [](const Reader& self) {
    return unlocked([&] { return self.current(); })->write();
  };
  nb::class_<Reader>(module, "Reader")
      .def_prop_ro("version", [=](const Reader& self) { return write_of(self).version; })
      .def_prop_ro("ranks", [=](const Reader& self) { return write_of(self).ranks; })
      .def_prop_ro("write", [=](const Reader& self) { return to_string(write_of(self)); })
      .def("read_from_each", read_from_each)
      .def("transfer", transfer_regions, nb::arg("requests"), nb::arg("fills"))
      .def("inspect", inspect_regions)
      .def("read_inspected", read_inspected);
}

}  // namespace perdure::python
