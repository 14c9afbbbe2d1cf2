#include "models/model_report.hpp"

#include <algorithm>
#include <cmath>

#include "base/units.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

constexpr std::size_t most_metric_columns = 4;

/// JSON has no number for these. JavaScript's Number and Python's float both read the spellings.
Json metric_json(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return value;
}

std::vector<std::string> metric_columns(const std::vector<models::Listed>& listed,
                                        const std::string& first) {
  std::vector<std::string> names;
  if (!first.empty()) names.push_back(first);
  for (const models::Listed& one : listed) {
    for (const auto& [name, value] : one.model.metrics) {
      if (names.size() < most_metric_columns && std::ranges::count(names, name) == 0) {
        names.push_back(name);
      }
    }
  }
  return names;
}

}  // namespace

Json::Object model_json(const models::Model& model, Level store) {
  Json::Object metrics;
  for (const auto& [name, value] : model.metrics) metrics.emplace_back(name, metric_json(value));
  return {{"name", model.name},
          {"version", model.number},
          {"parent", model.parent.empty() ? Json() : Json(model.parent)},
          {"metrics", std::move(metrics)},
          {"bytes", model.bytes},
          {"state", state_of(model, store)},
          {"kept", model.kept},
          {"copies", std::uint64_t{model.holders.size()}}};
}

void print_models(const std::vector<models::Listed>& listed, Level store,
                  const std::string& first_metric, bool as_json) {
  if (as_json) {
    print_json({{"models", json_array(listed, [&](const models::Listed& one) {
                   Json::Object fields = model_json(one.model, store);
                   fields.emplace_back("best", one.is_best);
                   return fields;
                 })}});
    return;
  }
  if (listed.empty()) return fmt::print("no models\n");
  const std::vector<std::string> metrics = metric_columns(listed, first_metric);
  std::vector<Column> columns{{"MODEL"}};
  for (const std::string& name : metrics) columns.push_back({name, Align::right});
  columns.insert(columns.end(), {{"PARENT"},
                                 {"SIZE", Align::right},
                                 {"STATE"},
                                 {"COPIES", Align::right},
                                 {"VERSION", Align::right}});
  Table table(std::move(columns));
  for (const auto& [model, is_best] : listed) {
    std::vector<std::string> cells{model.name};
    for (const std::string& name : metrics) {
      const auto found = model.metrics.find(name);
      cells.push_back(found == model.metrics.end() ? "-" : fmt::format("{:.6g}", found->second));
    }
    cells.insert(cells.end(), {model.parent.empty() ? "-" : model.parent, format_size(model.bytes),
                               fmt::format("{}{}{}", state_of(model, store),
                                           model.kept ? ", kept" : "", is_best ? ", best" : ""),
                               std::to_string(model.holders.size()), std::to_string(model.number)});
    table.add(std::move(cells));
  }
  table.print();
}

void print_nodes(const std::vector<models::Node>& nodes, bool as_json) {
  if (as_json) {
    print_json({{"nodes", json_array(nodes, [](const models::Node& node) {
                   const models::NodeStatus status = node.status.value_or({});
                   return Json::Object{
                       {"failure_domain", node.peer.domain},
                       {"address", node.peer.address},
                       {"error", node.status.ok() ? Json() : Json(node.status.error().message)},
                       {"in_use", status.has_users},
                       {"models", status.models},
                       {"bytes", status.used_bytes},
                       {"capacity_bytes", status.capacity}};
                 })}});
    return;
  }
  if (nodes.empty()) return fmt::print("no node serves this cache\n");
  Table table({{"NODE"},
               {"ADDRESS"},
               {"MODELS", Align::right},
               {"USED", Align::right},
               {"CAPACITY", Align::right},
               {"STATE"}});
  for (const auto& [peer, status] : nodes) {
    if (!status.ok()) {
      table.add({peer.domain, peer.address, "-", "-", "-", status.error().message});
      continue;
    }
    table.add({peer.domain, peer.address, std::to_string(status->models),
               format_size(status->used_bytes), format_size(status->capacity),
               status->has_users ? "in use" : "idle"});
  }
  table.print();
}

}  // namespace perdure::cli
