#include "storage/tiers/counted_tier.hpp"

#include "storage/tiers/tier_wrapper.hpp"

namespace perdure {
namespace {

using ReadCount = std::shared_ptr<std::atomic<std::uint64_t>>;

class CountedReader final : public ObjectReader {
 public:
  CountedReader(std::unique_ptr<ObjectReader> inner, ReadCount count)
      : inner_(std::move(inner)), count_(std::move(count)) {}

  std::uint64_t size() const override { return inner_->size(); }
  Status read(std::uint64_t offset, MutableBytes into) override {
    *count_ += into.size();
    return inner_->read(offset, into);
  }
  void prefetch(std::uint64_t offset, std::uint64_t size) override {
    inner_->prefetch(offset, size);
  }

 private:
  std::unique_ptr<ObjectReader> inner_;
  ReadCount count_;
};

class CountedTier final : public TierWrapper {
 public:
  CountedTier(std::unique_ptr<Tier> inner, ReadCount count)
      : TierWrapper(std::move(inner)), count_(std::move(count)) {}

  Result<std::unique_ptr<ObjectReader>> open(const std::string& key) override {
    PERDURE_ASSIGN(auto reader, inner().open(key));
    return std::make_unique<CountedReader>(std::move(reader), count_);
  }

 private:
  ReadCount count_;
};

}  // namespace

std::unique_ptr<Tier> count_reads(std::unique_ptr<Tier> inner, ReadCount bytes_read) {
  return std::make_unique<CountedTier>(std::move(inner), std::move(bytes_read));
}

}  // namespace perdure
