#pragma once

#include <string>

#include "storage/s3/client.hpp"

namespace perdure::s3 {

/// Why a request failed and what to do about it, with no secret of `config` in it.
Error explain_refusal(const Reply& reply, const AwsConfig& config, const std::string& bucket);

}  // namespace perdure::s3
