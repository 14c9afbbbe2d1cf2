#include <algorithm>

#include "analysis/history/history.hpp"
#include "analysis/history/piece_cache.hpp"
#include "storage/arrays/array_file.hpp"
#include "storage/arrays/tiles.hpp"

namespace perdure::analysis {
namespace {

/// An array that isn't stored in rows is read in bands of this many pieces.
constexpr std::uint64_t pieces_in_band = 32;

class ArrayPieces final : public Pieces {
 public:
  explicit ArrayPieces(std::shared_ptr<Array> array)
      : array_(std::move(array)),
        whole_{.info = array_->info(), .start = Extents(array_->info().shape.size())},
        is_banded_(!array_->grain().empty()) {}

  Result<std::optional<Hash>> hash(std::uint64_t /*piece*/) override { return std::nullopt; }

  Result<ByteView> read(std::uint64_t piece, Bytes& buffer) override {
    if (!is_banded_) {
      PERDURE_TRY(read_pieces(piece, 1, buffer));
      return buffer;
    }
    const auto load = [&](Bytes& into) {
      return read_pieces(round_down(piece, pieces_in_band), pieces_in_band, into);
    };
    PERDURE_ASSIGN(const auto band, bands_.get(0, piece / pieces_in_band, load));
    const ByteView rest = ByteView(*band).subspan(piece % pieces_in_band * piece_size(whole_.info));
    const ByteView bytes = rest.first(std::min<std::size_t>(rest.size(), piece_size(whole_.info)));
    buffer.assign(bytes.begin(), bytes.end());
    return buffer;
  }

  Result<PiecePrint> print(std::uint64_t /*piece*/) override { return unprinted(); }
  Result<ByteView> residues(std::uint64_t /*piece*/, Bytes& /*buffer*/) override {
    return unprinted();
  }

 private:
  static Error unprinted() { return {ErrorKind::internal, "a file of arrays has no fingerprints"}; }

  Status read_pieces(std::uint64_t first, std::uint64_t count, Bytes& into) {
    const std::uint64_t size = piece_size(whole_.info);
    into.resize(std::min(count * size, whole_.info.size_bytes() - first * size));
    return read_like(*array_, whole_, first * size / whole_.info.element_size, into);
  }

  std::shared_ptr<Array> array_;
  Part whole_;
  bool is_banded_;
  PieceCache bands_;
};

class ArrayHistory final : public History {
 public:
  ArrayHistory(ArrayFile file, Typing typing)
      : file_(std::move(file)), typing_(std::move(typing)) {}

  Result<std::vector<Series>> series() override { return std::vector<Series>(1); }
  Result<std::vector<std::uint64_t>> versions(const Series& /*series*/) override {
    return std::vector<std::uint64_t>(1);
  }

  Result<Snapshot> open(const Series& /*series*/, std::uint64_t /*version*/) override {
    Snapshot snapshot;
    for (const std::shared_ptr<Array>& array : file_.arrays) {
      PERDURE_ASSIGN(const RegionInfo info, typed(array->info()));
      const Part part{.info = info,
                      .start = Extents(info.shape.size()),
                      .pieces = std::make_shared<ArrayPieces>(array),
                      .has_data = true};
      snapshot.whole.push_back({.info = info,
                                .parts = {part},
                                .array = info.type == array->info().type ? array : nullptr});
    }
    for (const ForeignArray& foreign : file_.foreign) {
      snapshot.whole.push_back({.info = {.name = foreign.name}, .foreign_type = foreign.type});
    }
    return snapshot;
  }

 private:
  /// An export keeps untyped regions so, and may have them under other names.
  Result<RegionInfo> typed(const RegionInfo& in_file) const {
    RegionInfo info = in_file;
    if (const auto region = exported_from(in_file)) info.name = region->name;
    PERDURE_ASSIGN(info, typing_.apply(std::move(info)));
    info.name = in_file.name;
    return info;
  }

  ArrayFile file_;
  Typing typing_;
};

}  // namespace

std::unique_ptr<History> history_of(ArrayFile file, Typing typing) {
  return std::make_unique<ArrayHistory>(std::move(file), std::move(typing));
}

}  // namespace perdure::analysis
