#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "base/units.hpp"
#include "models/model_files.hpp"
#include "models/model_report.hpp"
#include "output/phrases.hpp"
#include "storage/arrays/array_export.hpp"
#include "store_arguments.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

using models::Cache;

constexpr Parameter model_name{"MODEL", Arity::required, "The model's name"};
constexpr Parameter model_source{"FILE", Arity::required,
                                 "A .safetensors, .npz or .h5 file to read"};
constexpr Parameter model_target{"FILE", Arity::required, "The .safetensors, .npz or .h5 to write"};
constexpr Parameter model_cache{"--cache", Arity::optional, "The cache's name (default: models)",
                                "NAME"};
constexpr Parameter model_lowest{"--lowest", Arity::optional, "Sort by this metric, lowest first",
                                 "METRIC"};
constexpr Parameter model_highest{"--highest", Arity::optional,
                                  "Sort by this metric, highest first", "METRIC"};
constexpr Parameter model_children{"--parent", Arity::optional, "Only the children of this model",
                                   "MODEL"};
constexpr Parameter model_parent{"--parent", Arity::optional, "The model that it was made from",
                                 "MODEL"};
constexpr Parameter model_limit{"--limit", Arity::optional, "At most this many, or 0 for all", "N"};
constexpr Parameter model_all{"--all", Arity::flag, "Also those that are evicted or discarded"};
constexpr Parameter model_metric{"--metric", Arity::repeated, "As in loss=0.31; may be repeated",
                                 "NAME=VALUE"};
constexpr Parameter model_keep{"--keep", Arity::flag, "Also keep it"};
constexpr Parameter model_force{"--force", Arity::flag, "Replace FILE if it exists"};

Result<std::unique_ptr<Cache>> open_cache(const Arguments& arguments, bool joins = false) {
  PERDURE_ASSIGN(const SettingsSources sources, settings_sources(arguments));
  return Cache::open(
      sources,
      arguments.has(model_cache) ? arguments.text(model_cache) : std::string(models::default_cache),
      joins);
}

Result<models::Metrics> parse_metrics(const Arguments& arguments) {
  models::Metrics metrics;
  for (const std::string& text : arguments.all(model_metric)) {
    const std::size_t equals = text.rfind('=');
    const std::string_view number = trimmed(std::string_view(text).substr(equals + 1));
    const char* const end = number.data() + number.size();
    const auto [stop, error] =
        std::from_chars(number.data(), end,
                        metrics[std::string(trimmed(std::string_view(text).substr(0, equals)))]);
    if (equals == std::string::npos || error != std::errc{} || stop != end) {
      return make_error(ErrorKind::invalid_argument,
                        "--metric takes NAME=NUMBER, as in --metric loss=0.31, not {}",
                        in_quotes(text));
    }
  }
  return metrics;
}

Exit report_model(const Arguments& arguments, const models::Cache& cache,
                  const models::Model& model, const std::string& text) {
  return report_result(arguments, {{"model", model_json(model, cache.site().level())}}, text);
}

Result<Exit> list_models(const Arguments& arguments) {
  if (arguments.has(model_lowest) && arguments.has(model_highest)) {
    return Error{ErrorKind::invalid_argument, "give either --lowest or --highest"};
  }
  models::Query query{.all = arguments.has(model_all)};
  if (arguments.has(model_lowest)) query.ranking = {arguments.text(model_lowest), false};
  if (arguments.has(model_highest)) query.ranking = {arguments.text(model_highest), true};
  if (arguments.has(model_children)) query.parent = arguments.text(model_children);
  PERDURE_ASSIGN(const auto limit, arguments.number(model_limit, 0));
  PERDURE_ASSIGN(const auto cache, open_cache(arguments));
  PERDURE_ASSIGN(auto listed, cache->list(query));
  if (limit > 0U && *limit < listed.size()) listed.resize(*limit);
  print_models(listed, cache->site().level(), query.ranking.value_or(Ranking{}).metric,
               arguments.has(json_flag));
  return Exit::success;
}

Result<Exit> put_model(const Arguments& arguments) {
  models::Model given{.name = arguments.text(model_name),
                      .parent = arguments.text(model_parent),
                      .kept = arguments.has(model_keep)};
  PERDURE_ASSIGN(given.metrics, parse_metrics(arguments));
  PERDURE_TRY(check_labels(given));
  PERDURE_ASSIGN(const auto regions, read_model_file(arguments.text(model_source)));
  PERDURE_ASSIGN(const auto cache, open_cache(arguments, /*joins=*/true));
  PERDURE_ASSIGN(const models::Model put, cache->put(std::move(given), regions));
  PERDURE_TRY(cache->wait_for_own());
  return report_model(arguments, *cache, cache->find(put.name).value_or(put),
                      fmt::format("put {} ({}, {})", put.name, counted(regions.size(), "tensor"),
                                  format_size(put.bytes)));
}

Result<Exit> get_model(const Arguments& arguments) {
  const std::string path = arguments.text(model_target);
  PERDURE_ASSIGN(const ArrayFormat format, export_format_of(path));
  PERDURE_ASSIGN(const auto cache, open_cache(arguments));
  PERDURE_ASSIGN(const models::Fetched got, cache->get(arguments.text(model_name)));
  PERDURE_ASSIGN(const std::size_t tensors,
                 write_model_file(got, path, format, arguments.has(model_force)));
  return report_model(
      arguments, *cache, got.model,
      fmt::format("wrote {} to {} ({})", got.model.name, path, counted(tensors, "tensor")));
}

Result<Exit> keep_model(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto cache, open_cache(arguments));
  PERDURE_TRY(cache->keep(arguments.text(model_name)));
  PERDURE_TRY(cache->wait_for_own());
  PERDURE_ASSIGN(const models::Model model, cache->find(arguments.text(model_name)));
  return report_model(
      arguments, *cache, model,
      fmt::format("kept {} as {}@{}", model.name, cache->site().series().name, model.number));
}

Result<Exit> discard_model(const Arguments& arguments) {
  const std::string name = arguments.text(model_name);
  PERDURE_ASSIGN(const auto cache, open_cache(arguments));
  const bool is_dry = arguments.has(dry_run_flag);
  PERDURE_TRY(is_dry ? status_of(cache->find(name)) : cache->discard(name));
  return report_result(arguments, {{"discarded", name}, {"dry_run", is_dry}},
                       fmt::format("{} {}", is_dry ? "would discard" : "discarded", name));
}

Result<Exit> wait_for_models(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto cache, open_cache(arguments));
  PERDURE_TRY(cache->wait());
  PERDURE_ASSIGN(auto listed, cache->list({}));
  std::erase_if(listed, [](const models::Listed& one) { return !one.model.durable; });
  print_models(listed, cache->site().level(), "", arguments.has(json_flag));
  return Exit::success;
}

template <bool joins>
Result<Exit> show_nodes(const Arguments& arguments) {
  PERDURE_ASSIGN(auto cache, open_cache(arguments, joins));
  if (joins) {
    PERDURE_TRY(cache->join());
    PERDURE_ASSIGN(cache, open_cache(arguments));
  }
  PERDURE_ASSIGN(const auto nodes, cache->nodes());
  print_nodes(nodes, arguments.has(json_flag));
  return Exit::success;
}

Result<Exit> stop_nodes(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto cache, open_cache(arguments));
  PERDURE_ASSIGN(const auto nodes, cache->nodes());
  PERDURE_ASSIGN(const auto listed, cache->list({}));
  const auto running = static_cast<std::uint64_t>(
      std::ranges::count_if(nodes, [](const models::Node& node) { return node.status.ok(); }));
  const auto others = static_cast<std::uint64_t>(std::ranges::count_if(listed, [](const auto& one) {
    return !one.model.durable && !one.model.kept && !one.is_best;
  }));
  const bool is_dry = arguments.has(dry_run_flag);
  if (!is_dry) PERDURE_TRY(cache->stop());
  if (arguments.has(json_flag)) {
    print_json({{"nodes", running}, {"not_flushed", others}, {"dry_run", is_dry}});
  } else {
    fmt::print("{} {}, without flushing {}\n", is_dry ? "would stop" : "stopped",
               counted(running, "node"), counted(others, "model"));
  }
  return Exit::success;
}

}  // namespace

Verb models_verb() {
  Verb verb{"models", "List, put, get, keep and discard the models of a search"};
  verb.reports_damage = true;
  verb.actions = {
      {"ls", "List the models, best first",
       with_store(
           {model_lowest, model_highest, model_children, model_limit, model_all, model_cache}),
       list_models},
      {"put", "Put a file of tensors into the cache",
       with_store({model_name, model_source, model_metric, model_parent, model_keep, model_cache}),
       put_model},
      {"get", "Write a model to a file, from whichever node has it",
       with_store({model_name, model_target, model_force, model_cache}), get_model},
      {"keep", "Flush a model to the store, to stay", with_store({model_name, model_cache}),
       keep_model},
      {"discard", "Delete a model from all nodes and the store",
       with_store({model_name, dry_run_flag, model_cache}), discard_model},
      {"wait", "Wait until the kept and the best models are in the store",
       with_store({model_cache}), wait_for_models},
      {"nodes", "List the nodes that serve the cache", with_store({model_cache}),
       show_nodes<false>},
      {"start", "Have this node serve the cache", with_store({model_cache}), show_nodes<true>},
      {"stop", "Flush what is due, and free all nodes of the rest",
       with_store({dry_run_flag, model_cache}), stop_nodes}};
  return verb;
}

}  // namespace perdure::cli
