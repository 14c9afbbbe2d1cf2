#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "storage/store/pack_reader.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// A chunk's checked bytes as they are stored, and how to decode them.
struct StoredChunk {
  Chunk chunk;
  ByteView bytes;
};

/// The packs that one manifest's chunks lie in, opened as they are needed. A pack may be replaced
/// at any time by one that has those chunks elsewhere. Thread-safe.
class PackSet {
 public:
  /// `own` is the pack with the manifest, which is on `role`; a slot has none.
  PackSet(const Store& store, Role role, const Manifest& manifest, PackRef own = {},
          std::shared_ptr<PackReader> own_reader = nullptr);

  /// By the number that chunks have.
  const PackRef& reference(std::uint32_t number) const;
  std::string path(std::uint32_t number) const;

  /// Reads one of the manifest's chunks into the start of `buffer`. Damage is noted on its tier.
  Result<StoredChunk> read(std::size_t index, Bytes& buffer);
  void prefetch(const Chunk& chunk);

 private:
  struct Entry {
    Tier* tier = nullptr;
    std::unique_ptr<Tier> foreign;  ///< A tier that a slot names and the settings don't.
    std::shared_ptr<PackReader> reader;
    bool noted = false;
  };

  /// Opens it anew if what is open is `stale`.
  Result<std::shared_ptr<PackReader>> open(std::uint32_t number, const PackReader* stale);
  Result<StoredChunk> read_from(PackReader& pack, std::size_t index, bool by_index, Bytes& buffer);
  void note(std::uint32_t number);

  const Manifest& manifest_;
  PackRef own_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::deque<std::uint32_t> open_;  ///< Oldest first.
};

/// For people: the chunk at byte 4096 of region "grid".
std::string describe_chunk(const Manifest& manifest, std::size_t index);

}  // namespace perdure
