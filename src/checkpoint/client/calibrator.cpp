#include "checkpoint/client/calibrator.hpp"

#include "base/threads.hpp"
#include "checkpoint/staging/spilled.hpp"
#include "storage/store/calibration.hpp"
#include "storage/tiers/metered_tier.hpp"

namespace perdure {
namespace {

/// Between a node's looks at one tier, each of which writes to it for a tenth as long.
constexpr Duration look_interval = std::chrono::seconds(2);

}  // namespace

Calibrator::Calibrator(const Membership& member) : member_(member) {
  if (member.settings.placement != Placement::adaptive) return;
  const Instant now = member.store->clock().now();
  for (const Role role : spill_tiers(*member.store)) {
    next_look_[role] = now + look_interval * (member.node.rank + 1);
  }
  if (member.leads_node() && !next_look_.empty()) start(calibrate_tiers);
}

Calibrator::~Calibrator() {
  *stopping_ = true;
  if (thread_.joinable() &&
      ended_.wait_for(member_.settings.timeout) != std::future_status::ready) {
    thread_.detach();
  }
}

void Calibrator::note_passed_over(Role role) {
  const auto next = next_look_.find(role);
  const Instant now = member_.store->clock().now();
  if (next == next_look_.end() || now < next->second) return;
  if (thread_.joinable() && ended_.wait_for(Duration::zero()) != std::future_status::ready) return;
  next->second = now + look_interval * member_.node.size;
  start([role](const Store& store, const std::function<bool()>& stop) {
    return recalibrate_tier(store, role, stop);
  });
}

/// A tier that can't be measured stays as it was known, and says what is wrong when it is used.
void Calibrator::start(Task task) {
  (void)without_exceptions([&]() -> Status {
    const auto ended = std::make_shared<std::promise<void>>();
    ended_ = ended->get_future();
    thread_ = start_thread("perdure-gauge", [task = std::move(task), store = member_.store,
                                             stopping = stopping_, ended] {
      (void)without_exceptions([&] { return task(*store, [&] { return stopping->load(); }); });
      ended->set_value();
    });
    return {};
  });
}

std::optional<double> flush_speed(const Store& store, Role role) {
  MeteredTier* meter = find_wrapper<MeteredTier>(store.tier(role));
  const std::size_t writers = std::max<std::size_t>(meter->other_writers(), 1);
  const std::optional<double> total = meter->total_speed(writers);
  return total ? std::optional(*total / static_cast<double>(writers)) : std::nullopt;
}

}  // namespace perdure
