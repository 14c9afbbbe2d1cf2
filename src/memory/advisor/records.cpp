#include "memory/advisor/records.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "kernels/hash.hpp"

namespace perdure::advisor {
namespace {

using Record = nlohmann::json;

constexpr std::uint64_t least_cached_pages = 16;  // As far.h says.

constexpr std::array<std::pair<const char*, double Traffic::*>, 9> traffic_fields{
    {{"remote_faults", &Traffic::remote_faults},
     {"sequential_faults", &Traffic::sequential_faults},
     {"local_faults", &Traffic::local_faults},
     {"reads", &Traffic::reads},
     {"writes", &Traffic::writes},
     {"bytes_read", &Traffic::bytes_read},
     {"bytes_written", &Traffic::bytes_written},
     {"bytes_touched", &Traffic::bytes_touched},
     {"bytes_evicted", &Traffic::bytes_evicted}}};

// The readers below throw on a record that isn't as it should be, as the library's do.

void expect(bool condition) {
  if (!condition) throw std::invalid_argument("a value is out of range");
}

double amount_at(const Record& record, const std::string& key, double least = 0,
                 double most = 1e18) {
  const double amount = record.at(key);
  expect(amount >= least && amount <= most);
  return amount;
}

Traffic read_traffic(const Record& record) {
  Traffic traffic;
  for (const auto& [key, field] : traffic_fields) traffic.*field = amount_at(record, key);
  return traffic;
}

Region read_region(const Record& record) {
  Region region{record.at("name"), static_cast<std::uint64_t>(amount_at(record, "size", 1))};
  for (const Record& point : record.at("curve")) {
    const double share = amount_at(point, "share");
    expect(share < (region.curve.empty() ? 1 : region.curve.back().share));
    region.curve.push_back({share, read_traffic(point), point.at("refaults")});
  }
  region.untouched = record.at("untouched");
  region.least_cache = record.at("least_cache");
  expect(!region.curve.empty() && region.untouched <= region.size);
  return region;
}

void read_workload(const Record& record, History& history) {
  Workload workload{record.at("name"), record.at("command"), record.at("folder"),
                    amount_at(record, "local_seconds", 1e-9)};
  for (const Record& region : record.at("regions")) workload.regions.push_back(read_region(region));
  expect(!workload.command.empty() && !workload.regions.empty());
  history.workloads[workload.name] = std::make_shared<const Workload>(workload);
}

void read_run(const Record& record, History& history) {
  Run run{.workload = history.workloads.at(record.at("workload")),
          .link = {amount_at(record, "latency_seconds"), amount_at(record, "bandwidth"),
                   amount_at(record, "load")},
          .seconds = amount_at(record, "seconds", 1e-9),
          .local_seconds = amount_at(record, "local_seconds", 1e-9)};
  for (const Region& region : run.workload->regions) {
    run.shares.push_back(amount_at(record.at("shares"), region.name, 0, 1));
  }
  history.runs.push_back(std::move(run));
}

void read_report_line(Record record, double share, std::map<std::string, Region>& regions) {
  const double page_size = amount_at(record, "page_size");
  record["bytes_touched"] = page_size * amount_at(record, "pages_touched");
  record["bytes_evicted"] = page_size * amount_at(record, "pages_evicted");
  const auto size = static_cast<std::uint64_t>(amount_at(record, "size"));
  if (size == 0) return;  // As on a rank that has no share of an array.
  Region& region = regions[record.at("name")];
  region.name = record.at("name");
  region.size += size;
  region.untouched += size - std::min(size, record.at("bytes_touched").get<std::uint64_t>());
  region.least_cache += std::min(size, least_cached_pages * static_cast<std::uint64_t>(page_size));
  if (region.curve.empty()) region.curve.push_back({share});
  if (record.at("local_bytes") >= size) return;  // It is plain memory, and costs nothing.

  CurvePoint& point = region.curve.front();
  point.traffic.add(read_traffic(record));
  const Row refaults = record.at("refaults");
  point.refaults.resize(std::max(refaults.size(), point.refaults.size()));
  for (std::size_t index = 0; index < refaults.size(); ++index) {
    point.refaults[index] += refaults[index];
  }
}

Status check_record_format(const Record& record) {
  const int format = record.at("format");
  if (format <= record_format) return {};
  return make_error(ErrorKind::unsupported,
                    "it is of format {}, and this Perdure reads up to {}; use a newer one", format,
                    record_format);
}

std::string line_of(Record record) {
  record["format"] = record_format;
  return record.dump(-1, ' ', false, Record::error_handler_t::replace) + '\n';
}

Result<std::optional<Model>> read_model(const Record& record, std::string_view source) {
  PERDURE_TRY(check_record_format(record));
  const Record& body = record.at("model");
  if (record.at("recipe") != model_recipe || record.at("source") != std::string(source) ||
      record.at("digest") != digest_of(body.dump())) {
    return std::nullopt;
  }
  PERDURE_ASSIGN(Trees trees, Trees::load(body.at("xgboost")));
  return Model{{body.at("runs"), body.at("workloads"), body.at("harshest"), body.at("predicted"),
                body.at("measured")},
               Fit{body.at("cost_weights"), body.at("linear_weights"), std::move(trees)}};
}

}  // namespace

Result<std::vector<Region>> parse_report(std::string_view text, double share) {
  std::map<std::string, Region> by_name;
  for (const std::string_view line : split(text, '\n')) {
    try {
      if (!line.empty()) read_report_line(Record::parse(line), share, by_name);
    } catch (const std::exception&) {
      return make_error(ErrorKind::damaged, "{} is not the report of a far region",
                        in_quotes(line));
    }
  }
  std::vector<Region> regions;
  for (auto& [name, region] : by_name) regions.push_back(std::move(region));
  return regions;
}

std::string record_of(const Workload& workload) {
  Record regions = Record::array();
  for (const Region& region : workload.regions) {
    Record curve = Record::array();
    for (const CurvePoint& point : region.curve) {
      Record one{{"share", point.share}, {"refaults", point.refaults}};
      for (const auto& [key, field] : traffic_fields) one[key] = point.traffic.*field;
      curve.push_back(std::move(one));
    }
    regions.push_back({{"name", region.name},
                       {"size", region.size},
                       {"untouched", region.untouched},
                       {"least_cache", region.least_cache},
                       {"curve", curve}});
  }
  return line_of({{"kind", "workload"},
                  {"name", workload.name},
                  {"command", workload.command},
                  {"folder", workload.folder},
                  {"local_seconds", workload.local_seconds},
                  {"regions", regions}});
}

std::string record_of(const Run& run) {
  Record shares = Record::object();
  for (std::size_t index = 0; index < run.shares.size(); ++index) {
    shares[run.workload->regions[index].name] = run.shares[index];
  }
  return line_of({{"kind", "run"},
                  {"workload", run.workload->name},
                  {"shares", shares},
                  {"latency_seconds", run.link.latency_seconds},
                  {"bandwidth", run.link.bandwidth},
                  {"load", run.link.load},
                  {"seconds", run.seconds},
                  {"local_seconds", run.local_seconds}});
}

Result<History> parse_journal(std::string_view text) {
  History history;
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trimmed(line).empty()) continue;
    try {
      const Record record = Record::parse(line);
      const Status known = check_record_format(record);
      if (!known.ok()) return known.error().within(fmt::format("line {}", number));
      record.at("kind") == "run" ? read_run(record, history) : read_workload(record, history);
    } catch (const std::exception&) {
      history.unreadable_lines.push_back(number);
    }
  }
  return history;
}

Result<std::string> save_model(const Model& model, std::string_view source) {
  const Fit& fit = model.fit.value();
  PERDURE_ASSIGN(const std::string trees, fit.trees.save());
  const Experience& experience = model.experience;
  const Record body{{"runs", experience.runs},
                    {"workloads", experience.workloads},
                    {"harshest", experience.harshest},
                    {"predicted", experience.predicted},
                    {"measured", experience.measured},
                    {"cost_weights", fit.cost_weights},
                    {"linear_weights", fit.linear_weights},
                    {"xgboost", trees}};
  return line_of({{"recipe", model_recipe},
                  {"source", std::string(source)},
                  {"digest", digest_of(body.dump())},
                  {"model", body}});
}

Result<std::optional<Model>> load_model(std::string_view text, std::string_view source) {
  try {
    auto model = read_model(Record::parse(text), source);
    // Another release of XGBoost may refuse the trees.
    if (!model.is(ErrorKind::internal)) return model;
  } catch (const Record::exception&) {
  }
  return std::nullopt;
}

std::string digest_of(std::string_view text) {
  return fmt::format("{:016x}", hash_bytes(bytes_of(text)).low);
}

}  // namespace perdure::advisor
