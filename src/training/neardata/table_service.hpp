#pragma once

#include "memory/pool/service.hpp"

namespace perdure::tables {

/// Keeps a group of tables in a pool's memory, and does their pooling, updates and logging there.
std::unique_ptr<pool::Service> make_table_service(std::shared_ptr<pool::Segment> segment);

}  // namespace perdure::tables
