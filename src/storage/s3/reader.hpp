#pragma once

#include <memory>
#include <string>

#include "storage/s3/read_ahead.hpp"

namespace perdure::s3 {

Result<std::unique_ptr<ObjectReader>> open_reader(Client& client, std::shared_ptr<ReadAhead> ahead,
                                                  const std::string& key);

}  // namespace perdure::s3
