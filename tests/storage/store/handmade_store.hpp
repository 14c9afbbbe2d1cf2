#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "storage/format/pack.hpp"
#include "storage/store/catalogue.hpp"
#include "storage/store/pack_writer.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/slot_file.hpp"
#include "storage/store/verify.hpp"

namespace perdure {

/// A store of three tiers in a temporary folder, whose shards are put in place without a job.
/// Each shard has the regions "a" and "b", of two chunks each.
class HandmadeStore : public testing::Test {
 protected:
  static constexpr std::uint32_t chunk_size = 1024;
  static constexpr std::size_t chunks = 4;
  static constexpr std::uint64_t shard_bytes = chunks * chunk_size;

  HandmadeStore() {
    for (const Role role : store.roles())
      std::filesystem::create_directory(store.tier(role).locate(""));
  }

  void TearDown() override { std::filesystem::remove_all(root); }

  /// Throws, and so fails the test, on an error.
  template <class T>
  static T must(Result<T> result) {
    if (!result.ok()) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return *std::move(result);
  }

  static WriteId write_of(std::uint64_t version, std::uint32_t ranks = 1,
                          std::uint64_t generation = 1) {
    return {{generation, 7}, version, version, ranks};
  }

  /// With `in_part`, the last chunk is in the part file that put_part writes.
  void put_pack(Role role, const WriteId& write, std::uint32_t rank = 0, bool in_part = false) {
    const Manifest manifest = manifest_of({series, write, rank}, pack_header_size, in_part);
    PackWriter pack =
        must(PackWriter::begin(store.tier(role), shard_key(manifest.shard, ShardFile::pack), 0));
    for (std::size_t index = 0; index < chunks - (in_part ? 1 : 0); ++index) {
      must(pack.add(chunk_bytes(index), /*stable=*/false));
    }
    must(pack.finish({&manifest, 1}));
  }

  void put_part(Role role, const WriteId& write) {
    PackWriter part =
        must(PackWriter::begin(store.tier(role), shard_key({series, write}, ShardFile::part), 0));
    must(part.add(chunk_bytes(chunks - 1), /*stable=*/false));
    Chunk chunk = plain_chunk(chunk_size, hash_bytes(chunk_bytes(chunks - 1)));
    chunk.offset = pack_header_size;
    must(part.finish({}, {.chunks = {chunk}}));
  }

  /// This process owns the slot for as long as the result lives.
  std::shared_ptr<SlotFile> put_slot(const WriteId& write) {
    const Manifest manifest = manifest_of({series, write}, SlotFile::data_offset, false);
    const Bytes encoded = encode(manifest);
    const std::uint64_t end = SlotFile::data_offset + shard_bytes;
    std::filesystem::create_directories(parent_of(path_of(Role::staging, write)));
    auto slot = must(SlotFile::create(path_of(Role::staging, write)));
    must(slot->grow(SlotFile::size_for(end, encoded, chunks)));
    for (std::size_t index = 0; index < chunks; ++index) {
      std::ranges::copy(chunk_bytes(index), &slot->memory()[manifest.chunks[index].offset]);
    }
    slot->finish(end, encoded, chunks);
    slot->store_hashes(manifest);
    return slot;
  }

  /// Every rank's pack, and the commit record.
  WriteId put_version(Role role, const WriteId& write) {
    for (std::uint32_t rank = 0; rank < write.ranks; ++rank) put_pack(role, write, rank);
    must(commit_write(store, role, series, write));
    return write;
  }

  std::string path_of(Role role, const WriteId& write, std::uint32_t rank = 0) const {
    return store.tier(role).locate(shard_key({series, write, rank}, shard_file_of(role)));
  }

  static void flip_byte(const std::string& path, std::uint64_t offset) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
    ASSERT_TRUE(file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(~byte)));
  }

  void damage_chunk(Role role, const WriteId& write, std::size_t index, std::uint32_t rank = 0) {
    const std::uint64_t start = role == Role::staging ? SlotFile::data_offset : pack_header_size;
    flip_byte(path_of(role, write, rank), start + index * chunk_size);
  }

  CatalogueEntry entry_of(const WriteId& write) const {
    for (const CatalogueEntry& entry : must(read_catalogue(store, series))) {
      if (entry.write == write) return entry;
    }
    throw std::runtime_error("the catalogue lacks " + to_string(write));
  }

  Verdict verify(const WriteId& write) const { return must(verify_write(store, entry_of(write))); }

  std::vector<std::uint64_t> listed_versions() const {
    std::vector<std::uint64_t> versions;
    for (const CatalogueEntry& entry : must(read_catalogue(store, series))) {
      versions.push_back(entry.write.version);
    }
    return versions;
  }

  const std::string root = make_root();
  const Series series{"heat"};
  Attributes attributes;  ///< Of the shards that are put from now on.
  const Store store{
      StoreAddress{root + "/staging", root + "/scratch", root + "/persistent", root + "/events"}};

 private:
  static std::string make_root() {
    std::string path = testing::TempDir() + "perdure-handmade-XXXXXX";
    if (::mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
    return path;
  }

  static Bytes chunk_bytes(std::size_t index) {
    return Bytes(chunk_size, static_cast<std::byte>(index + 1));
  }

  Manifest manifest_of(const ShardId& shard, std::uint64_t start, bool in_part) const {
    Manifest manifest{shard, WallTime(std::chrono::hours(1 + shard.rank))};
    manifest.attributes = attributes;
    for (const char* name : {"a", "b"}) {
      const RegionInfo info{.name = name, .shape = {2 * std::uint64_t{chunk_size}}};
      manifest.regions.push_back(
          {std::make_shared<RegionInfo>(info), chunk_size, 2 * manifest.regions.size(), 2});
    }
    for (std::size_t index = 0; index < chunks; ++index) {
      const Hash hash = hash_bytes(chunk_bytes(index));
      manifest.chunks.push_back(
          {0, start + index * chunk_size, chunk_size, chunk_size, Codec::raw, hash, hash});
    }
    if (in_part) {
      manifest.packs.push_back({pack_reference(shard, ShardFile::part)});
      manifest.chunks.back().pack = 1;
      manifest.chunks.back().offset = pack_header_size;
    }
    return manifest;
  }
};

}  // namespace perdure
