#pragma once

// Runs that are made up in memory, cut into ranks at will, with or without data and fingerprints.

#include <optional>
#include <random>

#include "analysis/compare/compare.hpp"
#include "storage/arrays/tiles.hpp"
#include "support/decomposition.hpp"

namespace perdure::analysis {

class MadePieces final : public Pieces {
 public:
  MadePieces(const Part& part, Bytes bytes, ReadMeter meter)
      : info_(part.info),
        bytes_(std::move(bytes)),
        has_data_(part.has_data),
        meter_(std::move(meter)) {
    for (std::uint64_t piece = 0; part.grid && piece < piece_count(info_); ++piece) {
      const ByteView of_piece = view(piece);
      residues_.emplace_back(residue_size(info_, *part.grid, of_piece.size()));
      prints_.push_back(
          take_print(info_, *part.grid, piece, of_piece, hash_bytes(of_piece), residues_.back()));
    }
  }

  Result<std::optional<Hash>> hash(std::uint64_t piece) override {
    return prints_.empty() ? std::nullopt : std::optional(prints_.at(piece).hash);
  }
  Result<ByteView> read(std::uint64_t piece, Bytes& buffer) override {
    if (!has_data_) return Error{ErrorKind::not_found, "it is gone"};
    buffer.assign(view(piece).begin(), view(piece).end());
    *meter_ += buffer.size();
    return buffer;
  }
  Result<PiecePrint> print(std::uint64_t piece) override { return prints_.at(piece); }
  Result<ByteView> residues(std::uint64_t piece, Bytes& /*buffer*/) override {
    return residues_.at(piece);
  }

 private:
  ByteView view(std::uint64_t piece) const {
    const ByteView rest = ByteView(bytes_).subspan(piece * piece_size(info_));
    return rest.first(std::min<std::size_t>(rest.size(), piece_size(info_)));
  }

  RegionInfo info_;
  Bytes bytes_;
  bool has_data_;
  ReadMeter meter_;
  std::vector<PiecePrint> prints_;
  std::vector<Bytes> residues_;
};

template <class T>
Bytes bytes_from(const std::vector<T>& values) {
  const ByteView bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

/// One series, "s", with one version, 1.
class MadeHistory final : public History {
 public:
  /// These two hold for the regions that are added afterwards.
  bool has_data = true;
  std::optional<Tolerance> printed_at;
  ReadMeter data_read = std::make_shared<std::atomic<std::uint64_t>>();
  Snapshot snapshot;

  void add(std::uint32_t rank, RegionInfo info, Bytes bytes) {
    Part part{.rank = rank, .info = std::move(info), .has_data = has_data};
    if (printed_at) part.grid = Grid::fitting(*printed_at);
    part.pieces = std::make_shared<MadePieces>(part, std::move(bytes), data_read);
    while (snapshot.shards.size() <= rank) {
      snapshot.shards.push_back({static_cast<std::uint32_t>(snapshot.shards.size())});
    }
    snapshot.shards[rank].parts.push_back(std::move(part));
    snapshot.ranks = static_cast<std::uint32_t>(snapshot.shards.size());
  }

  template <class T>
  void add(std::uint32_t rank, const std::string& name, ElementType type,
           const std::vector<T>& values, Distribution distribution = Distribution::per_rank) {
    add(rank,
        {.name = name,
         .type = type,
         .element_size = sizeof(T),
         .shape = {values.size()},
         .distribution = distribution},
        bytes_from(values));
  }

  /// Cuts the array "u" into random boxes, which `seed` chooses. Ghosts get bytes of `filling`.
  void scatter(ElementType type, const Extents& shape, ByteView whole, std::uint32_t ranks,
               std::uint64_t seed, std::uint8_t filling = 0x7f) {
    std::mt19937_64 random(seed);
    const std::uint64_t size = size_of(type);
    const std::vector<Box> boxes = random_boxes(random, shape, ranks);
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      RegionInfo info = region_around(boxes[rank], shape, random, seed % 2);
      info.type = type;
      info.element_size = size;
      Bytes bytes(info.size_bytes(), std::byte{filling});
      const RegionInfo source{.element_size = size, .shape = shape};
      Overlap(source, info).copy(0, whole, bytes.data());
      add(rank, std::move(info), std::move(bytes));
    }
  }

  Result<std::vector<Series>> series() override { return std::vector<Series>{{"s"}}; }
  Result<std::vector<std::uint64_t>> versions(const Series& /*series*/) override {
    return std::vector<std::uint64_t>{1};
  }
  Result<Snapshot> open(const Series& /*series*/, std::uint64_t /*version*/) override {
    return snapshot;
  }
};

/// Throws, and so fails the test, on an error.
inline std::vector<RegionFindings> findings_of(History& a, History& b,
                                               const CompareOptions& options) {
  const Result<Findings> findings = compare_histories(a, {}, b, {}, options);
  if (!findings.ok()) throw std::runtime_error(findings.error().message);
  return findings->series.at(0).versions.at(0).regions;
}

}  // namespace perdure::analysis
