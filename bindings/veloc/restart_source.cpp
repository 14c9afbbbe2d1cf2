#include "veloc/restart_source.hpp"

#include <algorithm>
#include <map>

#include "device/scan.hpp"

namespace perdure::drop_in {
namespace {

class FromStore final : public RestartSource {
 public:
  explicit FromStore(std::unique_ptr<ShardReader> reader) : reader_(std::move(reader)) {}

  const Manifest& manifest() const override { return reader_->manifest(); }
  const StoredRegion* find_region(std::string_view name) const override {
    return reader_->find_region(name);
  }
  Status read(std::span<const ShardReader::Target> targets) override {
    return reader_->read(targets);
  }
  Status stream(const StoredRegion& region,
                const std::function<Status(ByteView)>& consume) override {
    return reader_->stream(region, consume);
  }

 private:
  std::unique_ptr<ShardReader> reader_;
};

class FromOutside final : public RestartSource {
 public:
  explicit FromOutside(std::unique_ptr<ShardSource> shard) : shard_(std::move(shard)) {
    for (const StoredRegion& region : manifest().regions) regions_[region.info->name] = &region;
  }

  const Manifest& manifest() const override { return shard_->manifest(); }

  const StoredRegion* find_region(std::string_view name) const override {
    const auto found = regions_.find(name);
    return found == regions_.end() ? nullptr : found->second;
  }

  Status read(std::span<const ShardReader::Target> targets) override {
    device::Scan scan;
    for (const ShardReader::Target& target : targets) {
      std::byte* next = target.memory;
      PERDURE_ASSIGN(const auto queue, scan.queue_for({next, target.region->info->size_bytes()}));
      PERDURE_TRY(stream(*target.region, [&](ByteView piece) {
        std::byte* const to = std::exchange(next, next + piece.size());
        if (queue) return queue->upload(to, piece);
        std::ranges::copy(piece, to);
        return Status{};
      }));
    }
    return {};
  }

  Status stream(const StoredRegion& region,
                const std::function<Status(ByteView)>& consume) override {
    for (std::size_t index = 0; index < region.chunk_count; ++index) {
      PERDURE_ASSIGN(const ByteView bytes, shard_->read_chunk(region.first_chunk + index, buffer_));
      PERDURE_TRY(consume(bytes));
    }
    return {};
  }

 private:
  std::unique_ptr<ShardSource> shard_;
  std::map<std::string_view, const StoredRegion*> regions_;
  Bytes buffer_;
};

}  // namespace

std::unique_ptr<RestartSource> restart_source_of(std::unique_ptr<ShardReader> reader) {
  return reader ? std::make_unique<FromStore>(std::move(reader)) : nullptr;
}

std::unique_ptr<RestartSource> restart_source_of(std::unique_ptr<ShardSource> shard) {
  return shard ? std::make_unique<FromOutside>(std::move(shard)) : nullptr;
}

}  // namespace perdure::drop_in
