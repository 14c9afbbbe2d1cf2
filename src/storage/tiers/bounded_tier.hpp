#pragma once

#include <functional>

#include "base/clock.hpp"
#include "storage/tiers/shared_block.hpp"
#include "storage/tiers/tier_wrapper.hpp"

namespace perdure {

struct Capacity {
  std::uint64_t bytes = 0;
  std::string description;  ///< Ends "would take more than ...".
  /// The objects that it applies to. Others are never refused, nor asked for their size.
  std::function<bool(const std::string& key)> counts;
  std::string state_path;       ///< All who name one file keep one account.
  std::uint32_t processes = 1;  ///< That split what is free evenly if the file can't be had.
};

/// Refuses, with `no_space`, an append that would take a tier past its capacity. The account may
/// run high, as after someone else's deletions, so the tier is counted afresh before any refusal.
class BoundedTier final : public TierWrapper {
 public:
  BoundedTier(std::unique_ptr<Tier> inner, Clock& clock, Capacity capacity);

  Result<std::unique_ptr<ObjectWriter>> begin_put(const std::string& key,
                                                  const PutOptions& options) override;
  Status remove(const std::string& key) override;

  /// Counts afresh at most once a second, and for at most a hundredth of the time.
  Result<std::uint64_t> room();

 private:
  class Writer;
  struct Account;
  using View = SharedBlock::View<Account>;

  std::uint64_t sharers(const View& account) const;
  std::uint64_t used(const View& account) const;
  Status recount(const View& account);
  Result<std::uint64_t> bytes_below(const std::string& folder, const Account& account);
  Result<std::uint64_t> size_of(const std::string& key);

  Clock& clock_;
  Capacity capacity_;
  SharedBlock block_;
};

}  // namespace perdure
