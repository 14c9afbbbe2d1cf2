#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memory/advisor/features.hpp"

namespace perdure::advisor {

/// Boosted regression trees. XGBoost is loaded at the first use, so nothing links it; where it is
/// missing, that use is `unsupported` and says what to install. They can't be static, since
/// XGBoost frees them with thread-local state that is gone by then.
class Trees {
 public:
  /// The same rows give the same trees.
  static Result<Trees> fit(const std::vector<Row>& rows, const Row& targets, const Row& weights);
  /// From what `save` gave, which must be undamaged.
  static Result<Trees> load(const std::string& saved);

  Result<Row> predict(const std::vector<Row>& rows) const;
  /// XGBoost's own JSON.
  Result<std::string> save() const;

 private:
  explicit Trees(std::shared_ptr<void> booster) : booster_(std::move(booster)) {}

  std::shared_ptr<void> booster_;
};

}  // namespace perdure::advisor
