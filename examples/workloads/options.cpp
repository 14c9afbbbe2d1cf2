#include "options.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "workload.hpp"

namespace workloads {
namespace {

constexpr double mib = 1 << 20;

const char* const general_usage = R"(usage: perdure-workloads WORKLOAD [options]

Runs a workload with its data here or in a pool, and prints its time and a checksum of its result.

  --mode MODE           local (default); objects, by gets and puts of blocks; pages, in far regions
  --pool URL            (default: PERDURE_POOL); the secret is in PERDURE_POOL_TOKEN
  --local SHARE         how much of each region is cached here (default: 0.25); hot ones stay whole
  --local REGION=SHARE  the same for one region, even a hot one
  --block [REGION=]SIZE the size of an object or a page (default: 4KiB; 64KiB if used in order)

)";

const std::vector<Workload>& all_workloads() {
  static const std::vector<Workload> all{kv_workload(), agents_workload(), scan_workload(),
                                         spikes_workload()};
  return all;
}

std::vector<Parameter> parameters_of(const Workload& workload) {
  std::vector<Parameter> all{
      {"size", 48 * mib, mib / 4, 16384 * mib, "bytes in all regions; takes KiB, MiB or GiB"},
      {"seed", 1, 0, 4e9, "of the data and of all draws"}};
  all.insert(all.end(), workload.parameters.begin(), workload.parameters.end());
  if (workload.measure != nullptr) {
    all.push_back({"workers", 1, 1, 64, "partitions, which exchange their edges through the pool"});
    all.push_back({"staleness", 0, 0, 255, "steps by which another worker's edge may be behind"});
  }
  return all;
}

double parse_number(const std::string& flag, const std::string& text, double least, double most) {
  static const std::map<std::string, double> units{
      {"", 1}, {"KiB", 1024}, {"MiB", mib}, {"GiB", 1024 * mib}};
  char* end = nullptr;
  const double count = std::strtod(text.c_str(), &end);
  if (const auto unit = units.find(end); end != text.c_str() && unit != units.end()) {
    const double number = count * unit->second;
    if (number >= least && number <= most) return number;
  }
  char range[64];
  std::snprintf(range, sizeof range, "%.12g to %.12g", least, most);
  throw std::invalid_argument(flag + " takes a number from " + range + ", not \"" + text + "\"");
}

/// Of "REGION=VALUE", or of "VALUE" with an empty region.
std::pair<std::string, std::string> split_region(const Workload& workload,
                                                 const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) return {"", text};
  const std::string name = text.substr(0, equals);
  for (const RegionPlan& region : workload.regions) {
    if (name == region.name) return {name, text.substr(equals + 1)};
  }
  throw std::invalid_argument(std::string(workload.name) + " has no region \"" + name +
                              "\"; try --help");
}

void set_option(Options& options, const std::string& flag, const std::string& text) {
  static const std::map<std::string, Mode> modes{
      {"local", Mode::local}, {"objects", Mode::objects}, {"pages", Mode::pages}};
  if (flag == "--mode") {
    if (!modes.contains(text)) {
      throw std::invalid_argument("--mode takes local, objects or pages, not \"" + text + "\"");
    }
    options.mode = modes.at(text);
  } else if (flag == "--pool") {
    options.url = text;
  } else if (flag == "--local") {
    const auto [region, value] = split_region(*options.workload, text);
    options.local_shares[region] = parse_number(flag, value, 0, 1);
  } else if (flag == "--block") {
    const auto [region, value] = split_region(*options.workload, text);
    const double bytes = options.block_bytes[region] = parse_number(flag, value, 4096, 16 * mib);
    if (!std::has_single_bit(static_cast<std::size_t>(bytes))) {
      throw std::invalid_argument("--block takes a power of two, not \"" + value + "\"");
    }
  } else {
    for (const Parameter& parameter : parameters_of(*options.workload)) {
      if (flag != std::string("--") + parameter.name) continue;
      options.parameters[parameter.name] =
          parse_number(flag, text, parameter.least, parameter.most);
      return;
    }
    throw std::invalid_argument("unknown option " + flag + "; try --help");
  }
}

}  // namespace

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  options.help = std::any_of(words.begin(), words.end(), [](const std::string& word) {
    return word == "--help" || word == "-h";
  });
  for (const Workload& workload : all_workloads()) {
    if (!words.empty() && words[0] == workload.name) options.workload = &workload;
  }
  if (options.help) return options;
  if (options.workload == nullptr) {
    throw std::invalid_argument("name a workload first: kv, agents, scan or spikes; try --help");
  }

  options.parameters = {{"workers", 1}, {"staleness", 0}};
  for (const Parameter& parameter : parameters_of(*options.workload)) {
    options.parameters[parameter.name] = parameter.usual;
  }
  for (std::size_t at = 1; at < words.size(); at += 2) {
    if (at + 1 == words.size()) throw std::invalid_argument(words[at] + " needs a value");
    set_option(options, words[at], words[at + 1]);
  }
  return options;
}

void print_usage(const Workload* workload) {
  std::fputs(general_usage, stdout);
  if (workload == nullptr) {
    std::puts("Workloads; WORKLOAD --help gives the regions and parameters of one:");
    for (const Workload& one : all_workloads()) std::printf("  %-8s%s\n", one.name, one.summary);
    return;
  }
  std::printf("%s: %s\n\nRegions:\n", workload->name, workload->summary);
  for (const RegionPlan& region : workload->regions) {
    std::printf("  %-10s%s%s\n", region.name, region.meaning,
                region.use == Use::hot ? " (hot)" : "");
  }
  std::puts("\nParameters, with their defaults:");
  for (const Parameter& parameter : parameters_of(*workload)) {
    std::printf("  --%-12s%-10.10g%s\n", parameter.name, parameter.usual, parameter.meaning);
  }
}

}  // namespace workloads
