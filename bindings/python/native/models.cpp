// A model cache, for perdure._models.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.hpp"
#include "regions.hpp"
#include "training/models/cache.hpp"

namespace perdure::python {
namespace {

using namespace nb::literals;
using models::Cache;

models::Metrics metrics_of(const nb::dict& given) {
  models::Metrics metrics;
  for (const auto& [name, value] : given) metrics[from_text(name)] = nb::cast<double>(value);
  return metrics;
}

nb::dict fields_of(const models::Model& model, Level store) {
  nb::dict metrics;
  for (const auto& [name, value] : model.metrics) metrics[to_text(name)] = value;
  nb::dict fields;
  fields["name"] = to_text(model.name);
  fields["version"] = model.number;
  fields["parent"] = model.parent.empty() ? nb::object(nb::none()) : to_text(model.parent);
  fields["metrics"] = metrics;
  fields["bytes"] = model.bytes;
  fields["state"] = std::string(state_of(model, store));
  fields["kept"] = model.kept;
  fields["copies"] = model.holders.size();
  return fields;
}

void put_model(Cache& cache, nb::handle name, const nb::list& regions, const nb::dict& metrics,
               nb::handle parent, bool keep) {
  const models::Model model{.name = from_text(name),
                            .parent = from_text(parent),
                            .metrics = metrics_of(metrics),
                            .kept = keep};
  const std::vector<RegionData> data = data_of(regions);
  unlocked([&] { return cache.put(model, data); });
}

nb::dict get_model(Cache& cache, nb::handle name) {
  const std::string text = from_text(name);
  nb::dict regions;
  for (const auto& [info, bytes] : unlocked([&] { return cache.get(text); }).regions) {
    regions[to_text(info->name)] =
        nb::make_tuple(describe(*info), numpy_of(bytes, info->size_bytes()));
  }
  return regions;
}

nb::list list_models(Cache& cache, nb::handle metric, bool highest, nb::handle parent, bool all) {
  models::Query query{.all = all};
  if (!metric.is_none()) query.ranking = {from_text(metric), highest};
  if (!parent.is_none()) query.parent = from_text(parent);
  nb::list rows;
  for (const models::Listed& listed : unlocked([&] { return cache.list(query); })) {
    const nb::dict fields = fields_of(listed.model, cache.site().level());
    fields["best"] = listed.is_best;
    rows.append(fields);
  }
  return rows;
}

template <Status (Cache::*method)(std::string_view)>
void by_name(Cache& cache, nb::handle name) {
  const std::string text = from_text(name);
  unlocked([&] { return (cache.*method)(text); });
}

template <Status (Cache::*method)()>
void plainly(Cache& cache) {
  unlocked([&] { return (cache.*method)(); });
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<Cache>(module, "Cache")
      .def_static("open",
                  [](nb::handle sources, const std::string& name) {
                    const SettingsSources converted = sources_of(sources);
                    return unlocked([&] { return Cache::open(converted, name, true); }).release();
                  })
      .def("put", put_model)
      .def("get", get_model)
      .def("models", list_models, "metric"_a.none(), "highest"_a, "parent"_a.none(), "all"_a)
      .def("set_metrics",
           [](Cache& self, nb::handle name, const nb::dict& given) {
             const std::string text = from_text(name);
             const models::Metrics metrics = metrics_of(given);
             unlocked([&] { return self.set_metrics(text, metrics); });
           })
      .def("keep", by_name<&Cache::keep>)
      .def("discard", by_name<&Cache::discard>)
      .def("wait", plainly<&Cache::wait>)
      .def("wait_for_own", plainly<&Cache::wait_for_own>)
      .def("stop", plainly<&Cache::stop>);
}

}  // namespace perdure::python
