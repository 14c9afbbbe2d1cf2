#include "memory/advisor/trees.hpp"

#include <dlfcn.h>

#include <array>
#include <cmath>

#include "base/environment.hpp"

namespace perdure::advisor {
namespace {

constexpr const char* xgboost_variable = "PERDURE_XGBOOST";
constexpr int boosting_rounds = 200;
constexpr std::array<std::array<const char*, 2>, 8> boosting_options{{{"nthread", "1"},
                                                                      {"verbosity", "0"},
                                                                      {"tree_method", "exact"},
                                                                      {"base_score", "0"},
                                                                      {"eta", "0.04"},
                                                                      {"max_depth", "4"},
                                                                      {"min_child_weight", "2"},
                                                                      {"lambda", "2"}}};

/// The part of xgboost/c_api.h that is used, as it has been since 1.6. Handles are `void*`.
struct Xgboost {
  const char* (*last_error)();
  int (*make_matrix)(const float*, std::uint64_t, std::uint64_t, float, void**, int);
  int (*set_column)(void*, const char*, const float*, std::uint64_t);
  int (*free_matrix)(void*);
  int (*make_booster)(void* const*, std::uint64_t, void**);
  int (*set_option)(void*, const char*, const char*);
  int (*boost)(void*, int, void*);
  int (*predict)(void*, void*, int, unsigned, int, std::uint64_t*, const float**);
  int (*save)(void*, const char*, std::uint64_t*, const char**);
  int (*load)(void*, const void*, std::uint64_t);
  int (*free_booster)(void*);

  Status check(int outcome) const {
    if (outcome == 0) return {};
    const std::string_view text = last_error();  // A stack trace follows the first line.
    return make_error(ErrorKind::internal, "XGBoost failed: {}", text.substr(0, text.find('\n')));
  }
};

Error xgboost_missing(std::string_view cause) {
  return make_error(ErrorKind::unsupported,
                    "predictions need XGBoost 1.6 or later, which can't be loaded: {}; install it "
                    "(on Debian, libxgboost-dev), or set {} to the path of libxgboost.so",
                    cause, xgboost_variable);
}

Result<void*> open_xgboost() {
  const std::string named = environment_value(xgboost_variable);
  std::vector<const char*> names{"libxgboost.so.0", "libxgboost.so"};
  if (!named.empty()) names = {named.c_str()};
  for (const char* name : names) {
    if (void* library = ::dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)) return library;
  }
  return xgboost_missing(::dlerror());
}

Result<Xgboost> bind_xgboost() {
  PERDURE_ASSIGN(void* const library, open_xgboost());
  Status found;
  const auto bind = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    if (function == nullptr) found.also(xgboost_missing(fmt::format("it has no {}", name)));
  };
  Xgboost api{};
  bind(api.last_error, "XGBGetLastError");
  bind(api.make_matrix, "XGDMatrixCreateFromMat_omp");
  bind(api.set_column, "XGDMatrixSetFloatInfo");
  bind(api.free_matrix, "XGDMatrixFree");
  bind(api.make_booster, "XGBoosterCreate");
  bind(api.set_option, "XGBoosterSetParam");
  bind(api.boost, "XGBoosterUpdateOneIter");
  bind(api.predict, "XGBoosterPredict");
  bind(api.save, "XGBoosterSaveModelToBuffer");
  bind(api.load, "XGBoosterLoadModelFromBuffer");
  bind(api.free_booster, "XGBoosterFree");
  PERDURE_TRY(found);
  return api;
}

const Result<Xgboost>& xgboost() {
  static const Result<Xgboost> api = bind_xgboost();
  return api;
}

Result<std::shared_ptr<void>> matrix_of(const Xgboost& api, const std::vector<Row>& rows) {
  std::vector<float> cells;
  for (const Row& row : rows) cells.insert(cells.end(), row.begin(), row.end());
  void* matrix = nullptr;
  PERDURE_TRY(
      api.check(api.make_matrix(cells.data(), rows.size(), rows.front().size(), NAN, &matrix, 1)));
  return std::shared_ptr<void>(matrix, api.free_matrix);
}

/// `matrix` is what it will be trained on, or null.
Result<std::shared_ptr<void>> new_booster(const Xgboost& api, void* matrix) {
  void* handle = nullptr;
  PERDURE_TRY(api.check(api.make_booster(&matrix, matrix == nullptr ? 0 : 1, &handle)));
  const std::shared_ptr<void> booster(handle, api.free_booster);
  for (const auto& [name, value] : boosting_options) {
    PERDURE_TRY(api.check(api.set_option(handle, name, value)));
  }
  return booster;
}

}  // namespace

Result<Trees> Trees::fit(const std::vector<Row>& rows, const Row& targets, const Row& weights) {
  PERDURE_ASSIGN(const Xgboost api, xgboost());
  PERDURE_ASSIGN(const auto matrix, matrix_of(api, rows));
  for (const auto& [name, values] : {std::pair("label", &targets), {"weight", &weights}}) {
    const std::vector<float> column(values->begin(), values->end());
    PERDURE_TRY(api.check(api.set_column(matrix.get(), name, column.data(), column.size())));
  }
  PERDURE_ASSIGN(const auto booster, new_booster(api, matrix.get()));
  for (int round = 0; round < boosting_rounds; ++round) {
    PERDURE_TRY(api.check(api.boost(booster.get(), round, matrix.get())));
  }
  return Trees(booster);
}

Result<Trees> Trees::load(const std::string& saved) {
  PERDURE_ASSIGN(const Xgboost api, xgboost());
  PERDURE_ASSIGN(const auto booster, new_booster(api, nullptr));
  PERDURE_TRY(api.check(api.load(booster.get(), saved.data(), saved.size())));
  return Trees(booster);
}

Result<Row> Trees::predict(const std::vector<Row>& rows) const {
  if (rows.empty()) return Row{};
  const Xgboost& api = *xgboost();
  PERDURE_ASSIGN(const auto matrix, matrix_of(api, rows));
  std::uint64_t count = 0;
  const float* values = nullptr;
  PERDURE_TRY(api.check(api.predict(booster_.get(), matrix.get(), 0, 0, 0, &count, &values)));
  return Row(values, values + count);
}

Result<std::string> Trees::save() const {
  const Xgboost& api = *xgboost();
  std::uint64_t size = 0;
  const char* text = nullptr;
  PERDURE_TRY(api.check(api.save(booster_.get(), R"({"format": "json"})", &size, &text)));
  return std::string(text, size);
}

}  // namespace perdure::advisor
