#pragma once

#include "output/json.hpp"
#include "training/models/cache.hpp"

namespace perdure::cli {

Json::Object model_json(const models::Model& model, Level store);
/// `first_metric` gets the first of the metrics' columns.
void print_models(const std::vector<models::Listed>& listed, Level store,
                  const std::string& first_metric, bool as_json);
void print_nodes(const std::vector<models::Node>& nodes, bool as_json);

}  // namespace perdure::cli
