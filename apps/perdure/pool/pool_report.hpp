#pragma once

#include "output/json.hpp"
#include "storage/remote/control.hpp"

namespace perdure::cli {

Json::Object pool_json(const std::string& address, const remote::PoolStatus& status);

/// "node7:7500 lends 8 GiB of DRAM, of which 1 GiB is in use"
std::string describe_pool(const std::string& address, const remote::PoolStatus& status);

/// That line, and a table of its names.
void print_pool(const std::string& address, const remote::PoolStatus& status);

}  // namespace perdure::cli
