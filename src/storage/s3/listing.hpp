#pragma once

// A bucket's keys as folders. An upload that isn't complete shows as a put in progress does in a
// directory, so whatever clears away a dead job's files there aborts its uploads here.

#include <optional>
#include <string>
#include <vector>

#include "storage/s3/client.hpp"

namespace perdure::s3 {

/// The objects and folders directly in a folder.
Result<std::vector<TierEntry>> list_objects(Client& client, const std::string& folder);

/// The uploads directly in a folder, and the folders in it that have any.
Result<std::vector<TierEntry>> list_uploads(Client& client, const std::string& folder);

/// Whether anything is in or below a folder, by one short request.
Result<bool> has_objects(Client& client, const std::string& folder);

struct UploadName {
  std::string key;
  std::string id;
};

/// The upload that a key made from list_uploads' entry stands for. Nothing for an object's key.
std::optional<UploadName> parse_upload_key(std::string_view key);

}  // namespace perdure::s3
