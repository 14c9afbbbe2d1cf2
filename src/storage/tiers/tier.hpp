#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/file_system.hpp"
#include "base/result.hpp"

namespace perdure {

/// An object being written. It is invisible until commit, and discarded if destroyed before.
/// After any error the only thing left to do is to destroy it.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;

  virtual Status append(ByteView bytes) = 0;
  /// The same for bytes that stay as they are while this writer lives, which can save a copy.
  virtual Status append_stable(ByteView bytes) { return append(bytes); }
  virtual Status commit() = 0;
};

/// An open object. Thread-safe.
class ObjectReader {
 public:
  virtual ~ObjectReader() = default;

  virtual std::uint64_t size() const = 0;
  /// Fills `into`. A range past the end is `damaged`.
  virtual Status read(std::uint64_t offset, MutableBytes into) = 0;
  /// A hint that this range is about to be read.
  virtual void prefetch(std::uint64_t /*offset*/, std::uint64_t /*size*/) {}
};

struct PutOptions {
  std::uint64_t expected_size = 0;  ///< A hint. Far less may come, or more.
  bool only_if_absent = false;      ///< Otherwise an object of that key is replaced whole.
  bool synced = true;               ///< Whether a commit must survive a power cut.
};

struct TierEntry {
  std::string name;
  bool is_folder = false;
  /// Set for what a put in progress, or one that died, has written: the name that it is to get.
  std::string unfinished_name;
};

/// A place that holds objects under keys such as "a/b/c". Thread-safe.
class Tier {
 public:
  virtual ~Tier() = default;

  /// The path or URL of a key, for messages. The empty key is the tier itself.
  virtual std::string locate(const std::string& key) const = 0;
  virtual Result<VolumeFacts> facts() = 0;

  /// Makes the tier itself if it isn't there. Puts never do, so that a tier that has vanished, as
  /// an unmounted one does, is an error.
  virtual Status create() = 0;
  virtual Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                          const PutOptions& options) = 0;
  virtual Result<std::unique_ptr<ObjectReader>> open(const std::string& key) = 0;
  /// By name, so never stale as a listing can be.
  virtual Result<bool> exists(const std::string& key) = 0;
  /// What is directly in a folder, in no order. A folder that isn't there is empty.
  virtual Result<std::vector<TierEntry>> list(const std::string& folder) = 0;
  /// Succeeds if the object isn't there.
  virtual Status remove(const std::string& key) = 0;
  /// Removes a folder if it is empty, and succeeds if it isn't.
  virtual Status remove_folder(const std::string& folder) = 0;
  /// Makes what is now in a folder, or gone from it, stay so after a power cut.
  virtual Status settle(const std::string& folder) = 0;

  Status put(const std::string& key, ByteView bytes, PutOptions options = {});
  /// A whole small object. One larger than `most_bytes` is `damaged`.
  Result<Bytes> get(const std::string& key, std::uint64_t most_bytes);
};

}  // namespace perdure
