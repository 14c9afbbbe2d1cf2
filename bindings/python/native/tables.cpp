// A group of tables, for perdure._table_group. Python has checked the arrays' shapes.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/allocation.hpp"
#include "base/units.hpp"
#include "bindings.hpp"
#include "regions.hpp"
#include "training/tables/snapshot.hpp"

namespace perdure::python {
namespace {

using namespace nb::literals;

template <class Item>
using HostArray = nb::ndarray<Item, nb::c_contig, nb::device::cpu>;
using IdArray = HostArray<const std::int64_t>;
using NamedShape = std::tuple<nb::str, std::uint64_t, std::uint64_t>;

/// Python lets one thread in at a time, and none after `close`.
struct TablesHandle {
  std::shared_ptr<tables::Group> group;
};

/// Keeps the arrays that its bags point into.
struct HeldBags {
  IdArray ids;
  std::optional<IdArray> offsets;
  std::optional<HostArray<const float>> weights;
  bool is_mean = false;

  tables::GivenBags given() const {
    tables::GivenBags bags{{ids.data(), ids.size()}, std::nullopt, nullptr, is_mean};
    if (offsets) bags.offsets = {offsets->data(), offsets->size()};
    if (weights) bags.weights = weights->data();
    return bags;
  }
};

/// From a perdure._table_options.Options.
tables::Options group_options(nb::handle given) {
  const auto size = [&](const char* key) {
    const std::string text = from_text(nb::str(nb::handle(given.attr(key))));
    const Result<std::uint64_t> bytes = parse_size(text);
    if (!bytes.ok()) raise(bytes.error().within(key));
    return *bytes;
  };
  const Result<Duration> patience = tables::patience_of(nb::cast<double>(given.attr("timeout")));
  if (!patience.ok()) raise(patience.error());
  return {{size("cache_bytes"), size("log_bytes"), nb::cast<std::uint32_t>(given.attr("max_lag")),
           nb::cast<bool>(given.attr("repair")), *patience},
          nb::cast<std::uint32_t>(given.attr("dense_lag")),
          nb::cast<bool>(given.attr("correct_sums"))};
}

/// `initial` gives a table's values from a first row on, or else an exception.
TablesHandle open_tables(nb::handle location, const std::vector<NamedShape>& shapes,
                         nb::handle options, nb::handle initial) {
  tables::Seed seed;
  for (const auto& [name, rows, dim] : shapes) seed.layout.push_back({from_text(name), rows, dim});
  if (!initial.is_none()) {
    seed.rows = tables::rows_from_values([&](const tables::TableShape& table, tables::RowId first,
                                             std::size_t count, float* values) -> Status {
      const nb::gil_scoped_acquire locked;
      const nb::object given = initial(table.name, first, count);
      if (PyExceptionInstance_Check(given.ptr())) return error_of(given);
      std::copy_n(nb::cast<HostArray<const float>>(given).data(), count * table.dim, values);
      return {};
    });
  }
  const std::string place = from_text(location);
  const tables::Options known = group_options(options);
  return {unlocked([&] { return tables::Group::open(place, seed, known); })};
}

TablesHandle restore_tables(nb::handle location, nb::handle session, const std::string& name,
                            std::optional<std::uint64_t> version, nb::handle options) {
  const std::string place = from_text(location);
  const tables::Options known = group_options(options);
  Session& snapshots = session_of(session);
  return {
      unlocked([&] { return tables::restore_snapshot(place, snapshots, name, version, known); })};
}

nb::object snapshot_tables(TablesHandle& self, nb::handle session, const std::string& name) {
  Session& snapshots = session_of(session);
  const Taken taken = unlocked([&] { return tables::take_snapshot(*self.group, snapshots, name); });
  return taken.earlier_failure ? exception_of(*taken.earlier_failure) : nb::none();
}

nb::dict dense_of(const TablesHandle& self) {
  nb::dict regions;
  for (const auto& [info, bytes] :
       unlocked([&] { return tables::parse_dense(self.group->progress().dense); })) {
    const std::shared_ptr<std::byte> copy = allocate_array(bytes.size());
    std::ranges::copy(bytes, copy.get());
    regions[to_text(info.name)] = nb::make_tuple(describe(info), numpy_of(copy, bytes.size()));
  }
  return regions;
}

void commit_tables(TablesHandle& self, std::uint64_t batch, const nb::bytes& cursor,
                   const nb::list& regions) {
  const std::vector<RegionData> dense = data_of(regions);
  std::optional<std::string> text;
  if (cursor.size() > 0) text = text_of(view_of(cursor));
  unlocked([&]() -> Status {
    for (const RegionData& array : dense) {
      PERDURE_TRY(self.group->add_dense(*array.info, array.bytes, array.stream));
    }
    return self.group->commit(batch, text);
  });
}

nb::dict table_statistics(TablesHandle& self) {
  const tables::Statistics now = unlocked([&] { return self.group->statistics(); });
  nb::dict counts;
  counts["safe_batch"] = now.safe_batch;
  counts["stored_bytes"] = now.stored_bytes;
  counts["bytes_written"] = now.bytes_written;
  counts["compactions"] = now.compactions;
  counts["replayed_bytes"] = now.replayed_bytes;
  counts["replay_seconds"] = now.replay_seconds;
  counts["cache_misses"] = now.cache_misses;
  counts["rows_mended"] = now.rows_mended;
  counts["bytes_sent"] = now.bytes_sent;
  counts["bytes_received"] = now.bytes_received;
  return counts;
}

void bind_table_calls(nb::class_<TablesHandle>& handle) {
  using Self = TablesHandle;
  handle
      .def("prepare",
           [](Self& self, std::size_t table, std::uint64_t batch, const HeldBags& bags) {
             unlocked([&] { return self.group->prepare(table, batch, bags.given()); });
           })
      .def("lookup",
           [](Self& self, std::size_t table, const IdArray& ids, const HostArray<float>& into) {
             unlocked([&] {
               return self.group->lookup(table, {ids.data(), ids.size()}, into.data());
             });
           })
      .def("pool",
           [](Self& self, std::size_t table, const HeldBags& bags, const HostArray<float>& into) {
             unlocked([&] { return self.group->pool(table, bags.given(), into.data()); });
           })
      .def("assign",
           [](Self& self, std::size_t table, const IdArray& ids,
              const HostArray<const float>& values) {
             unlocked([&] {
               return self.group->assign(table, {ids.data(), ids.size()}, values.data());
             });
           })
      .def("descend",
           [](Self& self, std::size_t table, const HeldBags& bags,
              const HostArray<const float>& gradients, float rate, bool is_adagrad, float epsilon) {
             const Descent descent{rate, is_adagrad, epsilon};
             unlocked([&] {
               return self.group->descend(table, bags.given(), gradients.data(), descent);
             });
           });
}

}  // namespace

void bind_tables(nb::module_& module) {
  using Self = TablesHandle;
  nb::class_<HeldBags>(module, "Bags")
      .def(nb::init<IdArray, std::optional<IdArray>, std::optional<HostArray<const float>>, bool>(),
           "ids"_a, "offsets"_a.none(), "weights"_a.none(), "is_mean"_a);
  nb::class_<Self> handle(module, "Tables");
  bind_table_calls(handle);
  handle.def_static("open", open_tables, "location"_a, "shapes"_a, "options"_a, "initial"_a.none())
      .def_static("restore", restore_tables, "location"_a, "session"_a, "name"_a,
                  "version"_a.none(), "options"_a)
      .def("shapes",
           [](const Self& self) {
             nb::list shapes;
             for (const tables::TableShape& table : self.group->layout()) {
               shapes.append(nb::make_tuple(table.name, table.rows, table.dim));
             }
             return shapes;
           })
      .def("progress",
           [](const Self& self) {
             const tables::Progress& now = self.group->progress();
             return nb::make_tuple(now.batch, python_bytes(bytes_of(now.cursor)),
                                   now.dense ? std::optional(now.dense_batch) : std::nullopt);
           })
      .def("dense", dense_of)
      .def("is_dense_due", [](const Self& self) { return self.group->is_dense_due(); })
      .def("commit", commit_tables)
      .def("abort", [](Self& self) { self.group->abort(); })
      .def("wait",
           [](Self& self) {
             return std::string(name_of(unlocked([&] { return self.group->wait(); })));
           })
      .def("snapshot", snapshot_tables)
      .def("statistics", table_statistics)
      .def("close", [](Self& self) { unlocked([&] { return self.group->close(); }); })
      .def("release", [](Self& self) {
        const nb::gil_scoped_release others_may_run;
        self.group.reset();
      });
}

}  // namespace perdure::python
