#include "analysis/history/printed_parts.hpp"

#include <map>

#include "base/text.hpp"

namespace perdure::analysis {
namespace {

class PrintedPieces final : public Pieces {
 public:
  /// `data` may be null.
  PrintedPieces(std::shared_ptr<Reopened<ShardPrints>> prints, std::size_t region, std::string name,
                std::shared_ptr<Pieces> data)
      : prints_(std::move(prints)),
        region_(region),
        name_(std::move(name)),
        data_(std::move(data)) {}

  Result<std::optional<Hash>> hash(std::uint64_t piece) override {
    PERDURE_ASSIGN(const PiecePrint found, print(piece));
    return found.hash;
  }

  Result<ByteView> read(std::uint64_t piece, Bytes& buffer) override {
    if (!data_) return make_error(ErrorKind::not_found, "the data of {} is gone", in_quotes(name_));
    PERDURE_ASSIGN(const ByteView bytes, data_->read(piece, buffer));
    PERDURE_ASSIGN(const std::optional<Hash> checked, data_->hash(piece));
    PERDURE_ASSIGN(const PiecePrint printed, print(piece));
    if ((checked ? *checked : hash_bytes(bytes)) == printed.hash) return bytes;
    return make_error(ErrorKind::not_found,
                      "the data of {} has changed since its fingerprints were taken",
                      in_quotes(name_));
  }

  Result<PiecePrint> print(std::uint64_t piece) override {
    PERDURE_ASSIGN(const auto prints, prints_->get());
    return prints->print(region_, piece);
  }

  Result<ByteView> residues(std::uint64_t piece, Bytes& buffer) override {
    PERDURE_ASSIGN(const auto prints, prints_->get());
    return prints->residues(region_, piece, buffer);
  }

 private:
  std::shared_ptr<Reopened<ShardPrints>> prints_;
  std::size_t region_;
  std::string name_;
  std::shared_ptr<Pieces> data_;
};

bool have_same_cells(const RegionInfo& one, const RegionInfo& other) {
  return one.type == other.type && one.shape == other.shape;
}

}  // namespace

Result<std::vector<Part>> printed_parts(const std::shared_ptr<Reopened<ShardPrints>>& prints,
                                        std::uint32_t rank, std::vector<Part> with_data,
                                        const Typing& typing) {
  PERDURE_ASSIGN(const auto opened, prints->get());
  std::map<std::string, Part> by_name;
  for (Part& part : with_data) by_name[part.info.name] = std::move(part);
  std::vector<Part> parts;
  for (const RegionInfo& printed : opened->regions()) {
    Part data;
    if (auto found = by_name.extract(printed.name)) data = std::move(found.mapped());
    const bool has_other_type = data.info.type != ElementType::opaque &&
                                data.info.type != printed.type && !has_given_type(data.info);
    const bool has_data =
        data.has_data && data.info.size_bytes() == printed.size_bytes() && !has_other_type;
    Part part{.rank = rank, .has_data = has_data, .grid = opened->grid()};
    // The type that it is given now wins over one that it was given for its fingerprints.
    PERDURE_ASSIGN(part.info, typing.apply(printed));
    if (has_data && data.info.type != ElementType::opaque && printed.type != data.info.type) {
      part.info = data.info;
    }
    if (!have_same_cells(part.info, printed)) part.grid.reset();
    part.pieces = std::make_shared<PrintedPieces>(prints, parts.size(), printed.name,
                                                  has_data ? data.pieces : nullptr);
    parts.push_back(std::move(part));
  }
  for (auto& [name, part] : by_name) parts.push_back(std::move(part));
  return parts;
}

}  // namespace perdure::analysis
