#pragma once

// How versions are listed, by `ls` and `show` and in the demo.

#include <string>
#include <vector>

#include "output/json.hpp"
#include "storage/store/summary.hpp"

namespace perdure::cli {

struct ListedVersion {
  CatalogueEntry entry;
  WriteSummary summary;
};

/// Least safe first.
std::vector<std::string> level_names(const CatalogueEntry& entry);

std::vector<std::string> codec_names(const WriteSummary& summary);

Json::Object to_json(const ListedVersion& version);

void print_versions(const std::vector<ListedVersion>& versions, bool with_state,
                    std::string_view indent = "");

}  // namespace perdure::cli
