#include "training/tables/dense.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "device/scan.hpp"
#include "training/rows/layout.hpp"

namespace perdure::tables {

Status DenseWriter::add(const RegionInfo& info, const std::byte* bytes, device::Stream stream) {
  if (names_.contains(info.name)) {
    return make_error(ErrorKind::invalid_argument, "this batch has a dense array {} already",
                      in_quotes(info.name));
  }
  if (info.is_box() || info.has_ghosts() || info.distribution != Distribution::per_rank) {
    return make_error(ErrorKind::invalid_argument, "dense array {} can't be a part of another",
                      in_quotes(info.name));
  }
  Encoder head;
  encode(head, info);
  const std::uint64_t size = head.bytes().size() + info.size_bytes();
  if (size > most_batch_bytes - bytes_.size()) {
    return make_error(ErrorKind::invalid_argument, "dense weights may take {} at most",
                      format_size(most_batch_bytes));
  }
  device::Scan scan;
  PERDURE_ASSIGN(const auto image,
                 device::HostImage::of(scan, ByteView(bytes, info.size_bytes()), stream));
  if (const std::unique_ptr<Bytes> spare(names_.empty() ? spare_->bytes.exchange(nullptr)
                                                        : nullptr);
      spare) {
    bytes_ = std::move(*spare);
    bytes_.clear();
  }
  if (bytes_.size() + size > bytes_.capacity()) {
    bytes_.reserve(std::max({last_size_, 2 * bytes_.size(), bytes_.size() + size}));
  }
  names_.insert(info.name);
  bytes_.insert(bytes_.end(), head.bytes().begin(), head.bytes().end());
  bytes_.insert(bytes_.end(), image.bytes().begin(), image.bytes().end());
  return {};
}

std::shared_ptr<const Bytes> DenseWriter::take() {
  if (names_.empty()) return nullptr;
  names_.clear();
  const auto give_back = [spare = spare_](Bytes* used) { delete spare->bytes.exchange(used); };
  std::shared_ptr<const Bytes> taken(new Bytes(std::exchange(bytes_, {})), give_back);
  last_size_ = taken->size();
  return taken;
}

Result<std::vector<DenseArray>> parse_dense(const std::shared_ptr<const Bytes>& dense) {
  std::vector<DenseArray> arrays;
  for (Decoder in(dense ? ByteView(*dense) : ByteView()); !in.finished();) {
    PERDURE_ASSIGN(RegionInfo info, decode_region_info(in, "the dense weights"));
    in.require(check_region(info).ok());
    const ByteView bytes = in.raw(in.ok() ? info.size_bytes() : 0);
    if (!in.ok()) return Error{ErrorKind::damaged, "the dense weights make no sense"};
    arrays.push_back({std::move(info), bytes});
  }
  return arrays;
}

}  // namespace perdure::tables
