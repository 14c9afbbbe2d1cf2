#pragma once

// Named objects in a URL's pools. They stay until they are removed, or too many pools are lost.
// Errors name the object and the pool. Everything here is thread-safe, except an Upload.

#include <memory>

#include <string>
#include <vector>

#include "storage/remote/client.hpp"

namespace perdure::remote {

/// Invisible until commit, and discarded if destroyed before. After an error it is of no more use.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual Status append(ByteView bytes) = 0;
  /// Replaces the object whole, or with `only_if_absent` fails as `exists`.
  virtual Status commit(bool only_if_absent) = 0;
};

/// An open object, which stays as it is even if it is replaced or removed.
class Object {
 public:
  virtual ~Object() = default;
  virtual std::uint64_t size() const = 0;

  /// A range past the end is `damaged`. Every byte is checked, and damage in one pool read around.
  virtual Status read(std::uint64_t offset, MutableBytes into) = 0;
};

struct Listed {
  std::string name;
  bool is_folder = false;
  std::uint64_t size = 0;
};

struct Room {
  std::uint64_t free_bytes = 0;  ///< For this name's data, after its parity and within its quota.
  std::uint64_t total_bytes = 0;
};

/// Makes the URL's name known to its pools. Until then, and once they have lost it, uploads and
/// `room_of` fail as `not_found`.
Status create_name(const std::shared_ptr<Client>& client);
Result<Room> room_of(Client& client);

/// A key is such as "a/b/c", of at most 1,024 bytes.
Result<std::unique_ptr<Upload>> begin_upload(std::shared_ptr<Client> client, std::string key);
/// The same at once.
Status put_object(std::shared_ptr<Client> client, const std::string& key, ByteView bytes);
Result<std::unique_ptr<Object>> open_object(std::shared_ptr<Client> client, const std::string& key);
Result<bool> object_exists(Client& client, const std::string& key);
/// What is directly in a folder, by name. "" is the top.
Result<std::vector<Listed>> list_objects(Client& client, const std::string& folder);
/// Succeeds if it isn't there.
Status remove_object(Client& client, const std::string& key);

}  // namespace perdure::remote
