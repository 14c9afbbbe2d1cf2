#pragma once

// Parity is stored as a pack with one manifest, in which each piece is a region.

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "checkpoint/redundancy/stream.hpp"
#include "storage/store/chunk_encoder.hpp"
#include "storage/store/pack_reader.hpp"

namespace perdure {

struct ParityId {
  Series series;
  WriteId write;
  ParityName name;
};

/// The tier on which a node keeps parity, and the shards that it takes in at a restart: the first
/// of its own that keeps versions, or else staging. Unset if it has neither.
std::optional<Role> parity_role(const Store& store);

Result<std::vector<ParityName>> list_parity(Tier& tier, const Series& series, const WriteId& write);

/// Destroying it before finish leaves nothing behind. `store` must outlive it.
class ParityWriter {
 public:
  /// `transforms` are those of the job, and are applied on any tier but staging.
  static Result<std::unique_ptr<ParityWriter>> begin(const Store& store, Role role,
                                                     const ParityId& id,
                                                     std::vector<std::string> transforms,
                                                     std::uint64_t expected_size);

  /// `fill` gives the piece's bytes in order.
  Status add(const ParityPiece& piece, const std::function<Status(MutableBytes)>& fill);
  Status finish();

 private:
  ParityWriter(const Store& store, Role role, PackWriter pack, Manifest manifest);
  Status add_chunk(const RegionInfo& info, ByteView raw, EncodedChunk& encoded);

  const Store& store_;
  Role role_;
  PackWriter pack_;
  Manifest manifest_;
  ChunkEncoder encoder_;
};

/// `store` must outlive it, and its streams.
class ParityFile : public std::enable_shared_from_this<ParityFile> {
 public:
  static Result<std::shared_ptr<ParityFile>> open(const Store& store, Role role,
                                                  const ParityId& id);

  const std::vector<ParityPiece>& pieces() const { return pieces_; }
  const std::vector<std::string>& transforms() const { return manifest_.transforms; }
  std::unique_ptr<ChunkStream> stream(std::size_t piece);

 private:
  ParityFile(const Store& store, std::shared_ptr<PackReader> pack, Manifest manifest)
      : store_(store), pack_(std::move(pack)), manifest_(std::move(manifest)) {}
  Result<ByteView> read_chunk(std::size_t index, Bytes& buffer) const;

  const Store& store_;
  std::shared_ptr<PackReader> pack_;
  Manifest manifest_;
  std::vector<ParityPiece> pieces_;
  CodecLease codecs_;
};

/// What the stream of that piece says of itself.
ImagePrint print_of(const ParityPiece& piece);

}  // namespace perdure
