// The C functions of the model cache.

#include <perdure/models.h>

#include <algorithm>

#include "c/boundary.hpp"
#include "c/layout.hpp"
#include "c/options.hpp"
#include "device/scan.hpp"
#include "training/models/cache.hpp"

using namespace perdure;

struct perdure_model {
  models::Model facts;
  std::vector<RegionData> tensors;
};

struct perdure_models {
  std::unique_ptr<models::Cache> cache;
};

namespace {

template <class Body>
perdure_status with_cache(perdure_models* handle, const char* name, const Body& body) {
  return guard([&]() -> decltype(body(*handle->cache)) {
    PERDURE_TRY(require(handle, "the model cache"));
    PERDURE_TRY(require(name, "the model's name"));
    return body(*handle->cache);
  });
}

Result<const RegionData*> find_tensor(const perdure_model* model, const char* name) {
  PERDURE_TRY(require(model, "the model"));
  PERDURE_TRY(require(name, "the tensor's name"));
  for (const RegionData& tensor : model->tensors) {
    if (tensor.info->name == name) return &tensor;
  }
  return make_error(ErrorKind::not_found, R"(model "{}" has no tensor "{}")", model->facts.name,
                    name);
}

perdure_model_state state_number(const models::Model& model, Level store) {
  if (model.durable) return store == Level::durable ? PERDURE_MODEL_DURABLE : PERDURE_MODEL_STAGED;
  if (model.is_available()) return PERDURE_MODEL_CACHED;
  return model.discarded ? PERDURE_MODEL_DISCARDED : PERDURE_MODEL_EVICTED;
}

Result<models::Query> query_of(const perdure_model_query* given) {
  if (given == nullptr) return models::Query{};
  PERDURE_TRY(check_struct(given, "the perdure_model_query"));
  models::Query query{.all = given->all != 0};
  if (given->metric != nullptr) query.ranking = {given->metric, given->highest != 0};
  if (given->parent != nullptr) query.parent = given->parent;
  return query;
}

}  // namespace

perdure_status perdure_model_create(const char* name, const char* parent, perdure_model** model) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(static_cast<void*>(model), "the place for the model"));
    *model = nullptr;
    PERDURE_TRY(require(name, "the model's name"));
    models::Model facts{.name = name, .parent = parent != nullptr ? parent : ""};
    PERDURE_TRY(check_labels(facts));
    *model = new perdure_model{std::move(facts)};
    return {};
  });
}

void perdure_model_destroy(perdure_model* model) { delete model; }

perdure_status perdure_model_add(perdure_model* model, const char* name, const void* data,
                                 size_t size, const perdure_layout* layout) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(model, "the model"));
    PERDURE_ASSIGN(auto info, describe_buffer(name, data, size, layout));
    model->tensors.push_back({std::move(info), static_cast<const std::byte*>(data)});
    return {};
  });
}

perdure_status perdure_model_set_metric(perdure_model* model, const char* name, double value) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(model, "the model"));
    PERDURE_TRY(require(name, "the metric's name"));
    PERDURE_TRY(models::check_label(name, "a metric's name"));
    model->facts.metrics[name] = value;
    return {};
  });
}

perdure_status perdure_model_count(const perdure_model* model, size_t* count) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(model, "the model"));
    PERDURE_TRY(require(count, "the place for the count"));
    *count = model->tensors.size();
    return {};
  });
}

perdure_status perdure_model_at(const perdure_model* model, size_t index, perdure_stored* tensor) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(model, "the model"));
    if (index < model->tensors.size()) return describe_into(tensor, *model->tensors[index].info);
    return make_error(ErrorKind::invalid_argument, "index {} is past the model's {} tensors", index,
                      model->tensors.size());
  });
}

perdure_status perdure_model_find(const perdure_model* model, const char* name,
                                  perdure_stored* tensor) {
  return guard([&]() -> Status {
    PERDURE_ASSIGN(const RegionData* found, find_tensor(model, name));
    return describe_into(tensor, *found->info);
  });
}

perdure_status perdure_model_read(const perdure_model* model, const char* name, void* buffer,
                                  size_t capacity) {
  return guard([&]() -> Status {
    PERDURE_ASSIGN(const RegionData* tensor, find_tensor(model, name));
    const ByteView bytes = tensor->view();
    if (!tensor->owner) {
      return make_error(ErrorKind::wrong_state, R"(tensor "{}" was added, and not got)", name);
    }
    if (bytes.size() > capacity) {
      return make_error(ErrorKind::mismatch, R"(tensor "{}" has {} bytes, but the buffer only {})",
                        name, bytes.size(), capacity);
    }
    if (!bytes.empty()) PERDURE_TRY(require(buffer, "the buffer"));
    return device::write(static_cast<std::byte*>(buffer), bytes);
  });
}

perdure_status perdure_models_open(const char* name, const perdure_options* options,
                                   perdure_models** models) {
  return guard([&]() -> Status {
    PERDURE_TRY(require(static_cast<void*>(models), "the place for the model cache"));
    *models = nullptr;
    PERDURE_TRY(require(name, "the cache's name"));
    PERDURE_ASSIGN(auto cache,
                   models::Cache::open(options != nullptr ? options->sources : SettingsSources{},
                                       name, /*joins=*/true));
    *models = new perdure_models{std::move(cache)};
    return {};
  });
}

perdure_status perdure_models_close(perdure_models* models) {
  const std::unique_ptr<perdure_models> owned(models);
  return with_cache(models, "", [](auto& cache) { return cache.wait_for_own(); });
}

void perdure_models_release(perdure_models* models) { delete models; }

perdure_status perdure_models_put(perdure_models* models, const perdure_model* model, int keep) {
  return with_cache(models, "", [&](auto& cache) -> Status {
    PERDURE_TRY(require(model, "the model"));
    auto facts = model->facts;
    facts.kept = keep != 0;
    return status_of(cache.put(std::move(facts), model->tensors));
  });
}

perdure_status perdure_models_get(perdure_models* models, const char* name, perdure_model** model) {
  if (model != nullptr) *model = nullptr;
  return with_cache(models, name, [&](auto& cache) -> Status {
    PERDURE_TRY(require(static_cast<void*>(model), "the place for the model"));
    PERDURE_ASSIGN(auto fetched, cache.get(name));
    auto got = std::make_unique<perdure_model>();
    got->facts = std::move(fetched.model);
    for (const auto& [info, bytes] : fetched.regions)
      got->tensors.push_back({info, bytes.get(), bytes});
    *model = got.release();
    return {};
  });
}

perdure_status perdure_models_set_metric(perdure_models* models, const char* name,
                                         const char* metric, double value) {
  return with_cache(models, name, [&](auto& cache) -> Status {
    PERDURE_TRY(require(metric, "the metric's name"));
    return cache.set_metrics(name, {{metric, value}});
  });
}

perdure_status perdure_models_keep(perdure_models* models, const char* name) {
  return with_cache(models, name, [&](auto& cache) { return cache.keep(name); });
}

perdure_status perdure_models_discard(perdure_models* models, const char* name) {
  return with_cache(models, name, [&](auto& cache) { return cache.discard(name); });
}

perdure_status perdure_models_wait(perdure_models* models) {
  return with_cache(models, "", [](auto& cache) { return cache.wait(); });
}

perdure_status perdure_models_stop(perdure_models* models) {
  return with_cache(models, "", [](auto& cache) { return cache.stop(); });
}

perdure_status perdure_models_list(perdure_models* models, const perdure_model_query* query,
                                   perdure_status (*visit)(void*, const perdure_model_info*),
                                   void* context) {
  return with_cache(models, "", [&](perdure::models::Cache& cache) -> Result<perdure_status> {
    PERDURE_TRY(require(reinterpret_cast<void*>(visit), "the function to call"));
    PERDURE_ASSIGN(const auto wanted, query_of(query));
    PERDURE_ASSIGN(const auto listed, cache.list(wanted));
    for (const auto& [model, is_best] : listed) {
      std::vector<const char*> names;
      std::vector<double> values;
      for (const auto& [name, value] : model.metrics) {
        names.push_back(name.c_str());
        values.push_back(value);
      }
      const perdure_model_info info{sizeof info,
                                    model.name.c_str(),
                                    model.parent.c_str(),
                                    static_cast<std::int64_t>(model.number),
                                    model.bytes,
                                    state_number(model, cache.site().level()),
                                    model.kept ? 1 : 0,
                                    is_best ? 1 : 0,
                                    static_cast<std::uint32_t>(model.holders.size()),
                                    names.size(),
                                    names.data(),
                                    values.data()};
      if (const perdure_status status = visit(context, &info); status != PERDURE_OK) return status;
    }
    return PERDURE_OK;
  });
}
