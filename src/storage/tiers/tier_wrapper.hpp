#pragma once

#include <memory>

#include "storage/tiers/tier.hpp"

namespace perdure {

/// Passes every call on to another tier.
class TierWrapper : public Tier {
 public:
  explicit TierWrapper(std::unique_ptr<Tier> inner) : inner_(std::move(inner)) {}

  Tier& inner() const { return *inner_; }

  std::string locate(const std::string& key) const override { return inner_->locate(key); }
  Result<VolumeFacts> facts() override { return inner_->facts(); }
  Status create() override { return inner_->create(); }
  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override {
    return inner_->begin_put(key, options);
  }
  Result<std::unique_ptr<ObjectReader>> open(const std::string& key) override {
    return inner_->open(key);
  }
  Result<bool> exists(const std::string& key) override { return inner_->exists(key); }
  Result<std::vector<TierEntry>> list(const std::string& folder) override {
    return inner_->list(folder);
  }
  Status remove(const std::string& key) override { return inner_->remove(key); }
  Status remove_folder(const std::string& folder) override { return inner_->remove_folder(folder); }
  Status settle(const std::string& folder) override { return inner_->settle(folder); }

 private:
  std::unique_ptr<Tier> inner_;
};

/// Sends both kinds of append through one function.
class WriterWrapper : public ObjectWriter {
 public:
  explicit WriterWrapper(std::unique_ptr<ObjectWriter> inner) : inner_(std::move(inner)) {}

  Status append(ByteView bytes) final { return write(bytes, /*stable=*/false); }
  Status append_stable(ByteView bytes) final { return write(bytes, /*stable=*/true); }
  Status commit() override { return inner_->commit(); }

 protected:
  virtual Status write(ByteView bytes, bool stable) {
    return stable ? inner_->append_stable(bytes) : inner_->append(bytes);
  }
  void discard() { inner_.reset(); }

 private:
  std::unique_ptr<ObjectWriter> inner_;
};

/// The first wrapper of that type, from the outside in, or null.
template <class Wrapper>
Wrapper* find_wrapper(Tier& tier) {
  if (auto* found = dynamic_cast<Wrapper*>(&tier)) return found;
  auto* other = dynamic_cast<TierWrapper*>(&tier);
  return other != nullptr ? find_wrapper<Wrapper>(other->inner()) : nullptr;
}

/// Objects up to this size are records and holds, which count as nobody's load.
inline constexpr std::uint64_t most_record_bytes = 64 * kib;

}  // namespace perdure
