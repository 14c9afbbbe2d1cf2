#pragma once

#include "storage/remote/memory.hpp"

namespace perdure::far {

/// As remote::borrow. This process's regions of one URL share their connections and their lease.
Result<std::unique_ptr<remote::Memory>> borrow_from(std::string_view url, std::uint64_t size,
                                                    std::uint64_t unit);

}  // namespace perdure::far
