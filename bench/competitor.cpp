#include "competitor.hpp"

#include "base/threads.hpp"
#include "storage/store/store.hpp"
#include "storage/tiers/capped_tier.hpp"

namespace perdure::bench {

Result<std::unique_ptr<Competitor>> Competitor::start(const Settings& settings) {
  PERDURE_ASSIGN(StoreAddress address, locate_store(settings, {}, IfMissing::fail));
  if (address.persistent_bandwidth == 0) {
    return Error{ErrorKind::invalid_argument, "a competitor needs `persistent_bandwidth`"};
  }
  return std::unique_ptr<Competitor>(new Competitor(std::make_unique<Store>(std::move(address))));
}

Competitor::Competitor(std::unique_ptr<Store> store)
    : store_(std::move(store)), outcomes_(writers) {
  for (Status& outcome : outcomes_) {
    threads_.push_back(
        start_thread("competitor", [this, &outcome] { outcome = write_until_stopped(); }));
  }
}

Competitor::~Competitor() { (void)stop(); }

Status Competitor::stop() {
  stopping_ = true;
  threads_.clear();
  Status all;
  for (const Status& outcome : outcomes_) all.also(outcome);
  return all;
}

Status Competitor::write_until_stopped() {
  Tier& tier = *find_wrapper<CappedTier>(store_->tier(Role::persistent));
  const Bytes piece(4 * mib);
  while (!stopping_) {
    // It is never committed, so its space comes back.
    PERDURE_ASSIGN(const auto object, tier.begin_put("competitor", {.synced = false}));
    for (int count = 0; count < 16 && !stopping_; ++count) PERDURE_TRY(object->append(piece));
  }
  return {};
}

}  // namespace perdure::bench
