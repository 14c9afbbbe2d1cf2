#pragma once

// What `ls` and `show` say of fingerprints.

#include <string>
#include <vector>

#include "output/json.hpp"
#include "storage/store/catalogue.hpp"

namespace perdure::cli {

/// A version of which every rank has fingerprints.
struct ListedPrints {
  Series series;
  WriteId write;
  bool has_data = false;
};

/// The last such write of each version, oldest first. `entries` is the series' catalogue.
Result<std::vector<ListedPrints>> list_prints(const Store& store, const Series& series,
                                              const std::vector<CatalogueEntry>& entries);
Json::Object prints_json(const ListedPrints& prints);
/// A line for each series.
void print_prints(const std::vector<ListedPrints>& all);

struct PrintFacts {
  double atol = 0;
  double rtol = 0;
  std::uint64_t bytes = 0;
};

/// Unset unless every rank has fingerprints. An error if they can't be opened.
Result<std::optional<PrintFacts>> describe_prints(const Store& store, const Series& series,
                                                  const WriteId& write);

/// The writes of that version, or of any, that have fingerprints. None if that can't be told.
std::vector<WriteId> printed_writes_of(const Store& store, const Series& series,
                                       std::optional<std::uint64_t> version);

}  // namespace perdure::cli
