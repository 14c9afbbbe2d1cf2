#pragma once

// Reading one object, a request at a time.

#include <atomic>
#include <string>

#include "storage/s3/client.hpp"

namespace perdure::s3 {

/// The header in which each put leaves a random id, by which it can know its own object.
inline constexpr const char* put_id_header = "x-amz-meta-perdure-put";

/// An object as it was when it was found.
struct Object {
  std::string key;
  std::uint64_t size = 0;
  std::string etag;
  std::string put_id;
  Bytes start;  ///< Its first bytes.
};

/// Fetches up to `start_size` bytes, which is at least 1. It doesn't use HEAD, whose replies can't
/// tell a missing object from a missing bucket.
Result<Object> find_object(Client& client, const std::string& key, std::size_t start_size);

Result<bool> object_exists(Client& client, const std::string& key);

/// Fails if the object has been replaced since it was found.
Status read_object(Client& client, const Object& object, std::uint64_t offset, MutableBytes into,
                   const std::atomic<bool>* cancelled = nullptr);

}  // namespace perdure::s3
