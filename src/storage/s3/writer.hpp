#pragma once

#include <memory>
#include <string>

#include "storage/s3/client.hpp"

namespace perdure::s3 {

/// An object that fits one part is sent by its commit, in one request.
std::unique_ptr<ObjectWriter> make_writer(std::shared_ptr<Client> client, std::string key,
                                          const PutOptions& options);

}  // namespace perdure::s3
