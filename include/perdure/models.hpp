#pragma once

// The model cache in C++17, a header-only wrapper of models.h, which has the contracts:
//
//     perdure::ModelCache cache{"models", perdure::Options().set("model_rank", "lowest loss")};
//     cache.put(perdure::Model("trial-7", "base").add("weights", weights).metric("loss", loss));
//     weights = cache.get(cache.list().front().name).read<float>("weights");
//     cache.close();

#include <perdure/models.h>

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <perdure/detail/calls.hpp>
#include <perdure/detail/memory.hpp>
#include <perdure/options.hpp>
#include <string>
#include <vector>

namespace perdure {
inline namespace v1 {

class Model {
 public:
  explicit Model(const std::string& name, const std::string& parent = {}) {
    perdure_model* made = nullptr;
    detail::check_status(
        perdure_model_create(detail::whole_name(name), detail::whole_name(parent), &made));
    handle_.reset(made);
  }

  /// Adds anything that Checkpointer::protect takes. It is read by the put, and must live till
  /// then.
  template <class Object>
  Model& add(const std::string& name, Object&& object) {
    return add_object<false>(name, std::forward<Object>(object), nullptr);
  }
  template <class Object>
  Model& add(const std::string& name, Object&& object, const Shape& shape) {
    return add_object<true>(name, std::forward<Object>(object), &shape);
  }
  Model& metric(const std::string& name, double value) {
    detail::check_status(perdure_model_set_metric(handle_.get(), detail::whole_name(name), value));
    return *this;
  }

  std::vector<Stored> tensors() const {
    std::size_t count = 0;
    detail::check_status(perdure_model_count(handle_.get(), &count));
    std::vector<Stored> all;
    for (std::size_t index = 0; index < count; ++index) {
      perdure_stored tensor = PERDURE_STORED_INIT;
      detail::check_status(perdure_model_at(handle_.get(), index, &tensor));
      all.push_back(detail::to_stored(tensor));
    }
    return all;
  }

  /// Copies a tensor, whatever its type, to the start of `buffer`.
  void read(const std::string& name, void* buffer, std::size_t capacity_bytes) const {
    detail::check_status(
        perdure_model_read(handle_.get(), detail::whole_name(name), buffer, capacity_bytes));
  }
  /// The elements of a tensor, which must be of this type.
  template <class Element>
  std::vector<Element> read(const std::string& name) const {
    perdure_stored tensor = PERDURE_STORED_INIT;
    detail::check_status(perdure_model_find(handle_.get(), detail::whole_name(name), &tensor));
    if (tensor.type != detail::type_of<Element>() || tensor.element_size != sizeof(Element)) {
      throw Error(PERDURE_ERROR_MISMATCH, "tensor \"" + name + "\" has elements of another type");
    }
    std::vector<Element> elements(static_cast<std::size_t>(tensor.size) / sizeof(Element));
    read(name, elements.data(), elements.size() * sizeof(Element));
    return elements;
  }

 private:
  friend class ModelCache;
  explicit Model(perdure_model* got) { handle_.reset(got); }

  template <bool HasShape, class Object>
  Model& add_object(const std::string& name, Object&& object, const Shape* shape) {
    using Plain = std::remove_reference_t<Object>;
    static_assert(std::is_lvalue_reference_v<Object> || std::is_pointer_v<Plain> ||
                      detail::IsSpan<Plain>::value,
                  "a temporary cannot be added: it is gone before the put");
    detail::check_status(detail::with_memory<HasShape>(
        object, shape, Distribution::per_rank,
        [&](const void* data, std::size_t size, const perdure_layout& layout) {
          return perdure_model_add(handle_.get(), detail::whole_name(name), data, size, &layout);
        }));
    return *this;
  }

  std::unique_ptr<perdure_model, void (*)(perdure_model*)> handle_{nullptr, perdure_model_destroy};
};

enum class ModelState : perdure_model_state {
  cached = PERDURE_MODEL_CACHED,
  durable = PERDURE_MODEL_DURABLE,
  evicted = PERDURE_MODEL_EVICTED,
  discarded = PERDURE_MODEL_DISCARDED,
  staged = PERDURE_MODEL_STAGED,
};

/// See perdure_model_info.
struct ModelInfo {
  std::string name;
  std::string parent;
  std::int64_t version = 0;
  std::uint64_t size_bytes = 0;
  ModelState state = ModelState::cached;
  bool kept = false;
  bool best = false;
  std::uint32_t copies = 0;
  std::map<std::string, double> metrics;
};

/// `ModelQuery().lowest("loss").parent("base")`
class ModelQuery {
 public:
  ModelQuery& lowest(std::string metric) { return by(std::move(metric), false); }
  ModelQuery& highest(std::string metric) { return by(std::move(metric), true); }
  ModelQuery& parent(std::string name) {
    parent_ = std::move(name);
    return *this;
  }
  /// Also those that are evicted or discarded.
  ModelQuery& all() {
    all_ = true;
    return *this;
  }

 private:
  friend class ModelCache;
  ModelQuery& by(std::string metric, bool highest) {
    metric_ = std::move(metric);
    highest_ = highest;
    return *this;
  }

  std::optional<std::string> metric_;
  std::optional<std::string> parent_;
  bool highest_ = false;
  bool all_ = false;
};

/// The destructor waits for nothing, and leaves the flushes to the node's server: call close.
class ModelCache {
 public:
  explicit ModelCache(const std::string& name = "models", const Options& options = {}) {
    perdure_models* opened = nullptr;
    detail::check_status(
        perdure_models_open(detail::whole_name(name), options.to_handle().get(), &opened));
    handle_.reset(opened);
  }

  void put(const Model& model) { put(model, 0); }
  /// No other put can evict it in between.
  void put_and_keep(const Model& model) { put(model, 1); }
  Model get(const std::string& name) {
    perdure_model* got = nullptr;
    detail::check_status(perdure_models_get(handle(), detail::whole_name(name), &got));
    return Model(got);
  }
  void set_metric(const std::string& name, const std::string& metric, double value) {
    detail::check_status(perdure_models_set_metric(handle(), detail::whole_name(name),
                                                   detail::whole_name(metric), value));
  }
  void keep(const std::string& name) {
    detail::check_status(perdure_models_keep(handle(), detail::whole_name(name)));
  }
  void discard(const std::string& name) {
    detail::check_status(perdure_models_discard(handle(), detail::whole_name(name)));
  }

  /// Best first.
  std::vector<ModelInfo> list(const ModelQuery& query = {}) {
    perdure_model_query wanted = PERDURE_MODEL_QUERY_INIT;
    wanted.metric = query.metric_ ? detail::whole_name(*query.metric_) : nullptr;
    wanted.highest = query.highest_ ? 1 : 0;
    wanted.parent = query.parent_ ? detail::whole_name(*query.parent_) : nullptr;
    wanted.all = query.all_ ? 1 : 0;
    std::vector<ModelInfo> models;
    detail::check_status(perdure_models_list(handle(), &wanted, append, &models));
    return models;
  }

  void wait() { detail::check_status(perdure_models_wait(handle())); }
  void stop() { detail::check_status(perdure_models_stop(handle())); }
  /// It is closed even if this throws, and closing again does nothing.
  void close() {
    if (handle_) detail::check_status(perdure_models_close(handle_.release()));
  }

  /// For calls to the C API, other than perdure_models_close and perdure_models_release.
  perdure_models* handle() const {
    if (!handle_) throw Error(PERDURE_ERROR_WRONG_STATE, "the model cache has been closed");
    return handle_.get();
  }

 private:
  void put(const Model& model, int keep) {
    detail::check_status(perdure_models_put(handle(), model.handle_.get(), keep));
  }

  static perdure_status append(void* models, const perdure_model_info* info) noexcept {
    try {
      ModelInfo model{info->name,
                      info->parent,
                      info->version,
                      info->size,
                      static_cast<ModelState>(info->state),
                      info->kept != 0,
                      info->best != 0,
                      info->copies,
                      {}};
      for (std::size_t index = 0; index < info->metric_count; ++index) {
        model.metrics[info->metric_names[index]] = info->metric_values[index];
      }
      static_cast<std::vector<ModelInfo>*>(models)->push_back(std::move(model));
      return PERDURE_OK;
    } catch (const std::exception& error) {
      return perdure_fail(PERDURE_ERROR_NO_SPACE, error.what());
    }
  }

  std::unique_ptr<perdure_models, void (*)(perdure_models*)> handle_{nullptr,
                                                                     perdure_models_release};
};

}  // namespace v1
}  // namespace perdure
