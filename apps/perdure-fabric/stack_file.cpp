#include "stack_file.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cluster/fabric/device.hpp"
#include "input/yaml_file.hpp"
#include "memory/advisor/quantities.hpp"

namespace perdure::cli {
namespace {

using http::Document;

Result<std::uint32_t> parse_count(std::string_view text) {
  if (const auto count = whole_number<std::uint32_t>(text)) return *count;
  return make_error(ErrorKind::invalid_argument, "{} is not a whole number", in_quotes(text));
}

Result<std::string> parse_name(std::string_view text) {
  if (fabric::is_identifier(text)) return std::string(text);
  return make_error(ErrorKind::invalid_argument,
                    "{} must be up to 64 letters, digits, dots, dashes and underscores",
                    in_quotes(text));
}

Result<double> parse_seconds(std::string_view text) {
  PERDURE_ASSIGN(const Duration time, parse_duration(text));
  return to_seconds(time);
}

Result<std::string> parse_text(std::string_view text) { return std::string(text); }

Result<std::string> parse_spread(std::string_view text) {
  if (text == "any" || text == "together" || text == "apart")
    return upper_case(text.substr(0, 1)).append(text.substr(1));
  return make_error(ErrorKind::invalid_argument, "{} is none of any, together and apart",
                    in_quotes(text));
}

/// Sets `to[name]` from `from[key]`, if that is there.
template <class Parse>
Status carry(const YamlValue& from, const char* key, Document& to, const char* name, Parse parse) {
  if (const YamlValue* value = from.find(key)) {
    PERDURE_ASSIGN(to[name], value->parsed(parse));
  }
  return {};
}

Result<Document> read_need(const std::string& kind, const YamlValue& value) {
  if (!value.is_map())
    return value.parsed([&](std::string_view text) { return need_of(kind, std::string(text)); });
  PERDURE_TRY(value.check_keys({"count", "total", "model", "labels", "cores", "size"}));
  Document need{{"Kind", kind}};
  PERDURE_TRY(carry(value, "count", need, "Count", parse_count));
  PERDURE_TRY(carry(value, "total", need, "TotalBytes", parse_size));
  PERDURE_TRY(carry(value, "model", need, "Model", parse_text));
  PERDURE_TRY(carry(value, "cores", need, "Cores", parse_count));
  PERDURE_TRY(carry(value, "size", need, "Bytes", parse_size));
  PERDURE_ASSIGN(const auto labels, value.entries_of("labels"));
  for (const YamlValue& label : labels) {
    PERDURE_ASSIGN(need["Labels"][label.key], label.parsed(parse_text));
  }
  return need;
}

Result<Document> read_rule(const YamlValue& value) {
  PERDURE_TRY(value.check_keys({"min", "max", "metric", "grow_above", "shrink_below", "hold"},
                               /*required=*/2));
  Document rule{{"Kind", value.key}, {"Metric", value.key}};
  PERDURE_TRY(carry(value, "min", rule, "Min", parse_count));
  PERDURE_TRY(carry(value, "max", rule, "Max", parse_count));
  PERDURE_TRY(carry(value, "metric", rule, "Metric", parse_name));
  PERDURE_TRY(carry(value, "grow_above", rule, "GrowAbove", advisor::parse_fraction));
  PERDURE_TRY(carry(value, "shrink_below", rule, "ShrinkBelow", advisor::parse_fraction));
  PERDURE_TRY(carry(value, "hold", rule, "HoldSeconds", parse_seconds));
  return rule;
}

Result<Document> read_extension(const YamlValue& value) {
  Document own{{"Needs", Document::array()}};
  PERDURE_ASSIGN(const auto devices, value.entries_of("devices"));
  for (const YamlValue& kind : devices) {
    for (const YamlValue& one : kind.as_list()) {
      PERDURE_ASSIGN(Document need, read_need(kind.key, one));
      if (http::part_at(need, "Count") != 0) own["Needs"].push_back(std::move(need));
    }
  }
  PERDURE_ASSIGN(const auto rules, value.entries_of("rules"));
  for (const YamlValue& rule : rules) {
    PERDURE_ASSIGN(own["Rules"].emplace_back(), read_rule(rule));
  }
  for (const YamlValue& other : value.list_of("apart_from")) {
    PERDURE_ASSIGN(own["ApartFrom"].emplace_back(), other.parsed(parse_name));
  }
  PERDURE_TRY(carry(value, "failure_domains", own, "FailureDomains", parse_spread));
  PERDURE_TRY(carry(value, "occupant", own, "Occupant", parse_text));
  if (const YamlValue* workload = value.find("workload")) {
    PERDURE_TRY(workload->check_keys({"name", "memory", "limit"}, /*required=*/1));
    PERDURE_TRY(carry(*workload, "name", own["Workload"], "Name", parse_text));
    PERDURE_TRY(carry(*workload, "memory", own["Workload"], "Bytes", parse_size));
    PERDURE_TRY(carry(*workload, "limit", own["Workload"], "Slowdown", advisor::parse_slowdown));
  }
  return own;
}

Result<Document> read_system(const YamlValue& value) {
  PERDURE_TRY(value.check_keys({"devices", "blocks", "description", "zone", "failure_domains",
                                "apart_from", "workload", "rules", "occupant"}));
  if (const auto name = parse_name(value.key); !name.ok()) return value.fault(name.error().message);
  Document system{{"Name", value.key}};
  PERDURE_TRY(carry(value, "description", system, "Description", parse_text));
  PERDURE_TRY(carry(value, "zone", system, "@Redfish.ZoneAffinity", parse_text));
  for (const YamlValue& block : value.list_of("blocks")) {
    PERDURE_ASSIGN(const std::string id, block.parsed(parse_text));
    system["Links"]["ResourceBlocks"].push_back(
        http::link_to("/redfish/v1/CompositionService/ResourceBlocks/" + id));
  }
  PERDURE_ASSIGN(system["Oem"]["Perdure"], read_extension(value));
  if (!system.contains("Links") && system["Oem"]["Perdure"]["Needs"].empty())
    return value.fault("it needs devices or blocks");
  return system;
}

}  // namespace

Result<Document> need_of(const std::string& kind, const std::string& amount) {
  if (const auto count = whole_number<std::uint32_t>(amount))
    return Document{{"Kind", kind}, {"Count", *count}};
  const Result<std::uint64_t> bytes = parse_size(amount);
  if (bytes.ok() && amount.find_first_not_of("0123456789.") != std::string::npos)
    return Document{{"Kind", kind}, {"TotalBytes", *bytes}};
  return make_error(ErrorKind::invalid_argument, "{} is neither a count nor a size such as 64GiB",
                    in_quotes(amount));
}

Result<Document> read_stack_file(const std::string& path) {
  PERDURE_ASSIGN(const YamlValue file, read_yaml(path));
  // Otherwise a file that has been emptied by mistake would destroy its stack.
  PERDURE_TRY(file.check_keys({"systems", "stack"}, /*required=*/1));
  Document body{{"Stack", fabric::as_identifier(std::filesystem::path(path).stem().string())},
                {"Systems", Document::array()}};
  PERDURE_TRY(carry(file, "stack", body, "Stack", parse_name));
  PERDURE_ASSIGN(const auto systems, file.entries_of("systems"));
  for (const YamlValue& system : systems) {
    PERDURE_ASSIGN(body["Systems"].emplace_back(), read_system(system));
  }
  return body;
}

}  // namespace perdure::cli
