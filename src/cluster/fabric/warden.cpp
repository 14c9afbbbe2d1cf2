#include "cluster/fabric/warden.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "cluster/fabric/amendments.hpp"

namespace perdure::fabric {
namespace {

using namespace std::chrono_literals;

constexpr Duration between_patrols = 100ms;
constexpr Duration life_of_reading = 30s;
constexpr Duration rest_while_blocked = 500ms;
constexpr Duration rest_after_failure = 10s;
constexpr std::size_t most_metrics = 32;

const Client the_service{"(service)", true};

std::size_t count_of_kind(const State& state, const std::string& system, const std::string& kind) {
  return std::ranges::count(state.blocks_of(system), kind,
                            [](const Block* block) { return block->device.kind; });
}

Need need_for_another(const Block& block) {
  Need need = need_like(block.device);
  need.labels = block.asked;
  return need;
}

/// Swaps a block, together with the others of its system that are to go in the same way.
Answer<std::vector<Order>> draft_swap(const State& state, const std::string& id) {
  const Block* const first = find_in(state.blocks(), id);
  if (!first || first->duty != Duty::draining || first->system.empty()) return {};
  Order order{.action = Order::Action::change, .system = first->system, .chunk = first->chunk};
  for (const Block* block : state.blocks_of(first->system)) {
    // A drain that has no spare must not hold up the swap of a failed block.
    if (block != first && (!block->has_failed() || !first->has_failed())) continue;
    if (block->duty != Duty::draining || block->chunk != first->chunk) continue;
    if (std::string obstacle = obstacle_to_drain(state, *block, real_clock().now());
        !obstacle.empty()) {
      if (block == first) return Refusal(reason::block_in_use, std::move(obstacle));
      continue;
    }
    order.removed.push_back(block->id());
    if (block->drain.replaces) order.needs.push_back(need_for_another(*block));
  }
  return std::vector{order};
}

}  // namespace

std::string obstacle_to_drain(const State& state, const Block& block, Instant now) {
  const System* const system = find_in(state.systems(), block.system);
  if (system == nullptr || block.drain.is_forced) return "";
  for (const auto& [id, job] : system->jobs) {
    if (is_attended(job, now)) continue;
    return fmt::format("job {} on {} has fallen silent", in_quotes(job.name), job.host);
  }
  if (!system->profile.occupant.empty()) {
    return fmt::format("system {} is occupied by {}", system->id, system->profile.occupant);
  }
  return system->jobs.empty() && block.device.is_in_use ? "something is using it" : "";
}

Warden::Warden(Composer& composer, WardenOptions options) : composer_(composer), options_(options) {
  for (const Fabric& fabric : composer.fabrics()) {
    threads_.emplace_back([this, name = fabric.name](std::stop_token stop) { watch(stop, name); });
  }
  if (composer.options().is_read_only) return;
  threads_.emplace_back([this](std::stop_token stop) { patrol(stop); });
}

void Warden::report(const std::string& system, const std::map<std::string, double>& readings) {
  const std::lock_guard lock(mutex_);
  const Instant now = real_clock().now();
  auto& known = readings_[system];
  for (const auto& [metric, value] : readings) {
    if (known.size() < most_metrics || known.contains(metric)) known[metric] = {value, now};
  }
}

std::map<std::string, double> Warden::readings_of(const std::string& system) const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, double> values;
  if (const auto* known = find_in(readings_, system)) {
    for (const auto& [metric, reading] : *known) values[metric] = reading.value;
  }
  return values;
}

void Warden::hurry() {
  const std::lock_guard lock(mutex_);
  ++hurries_;
  woken_.notify_all();
}

void Warden::watch(const std::stop_token& stop, const std::string& fabric) {
  std::map<std::string, Instant> idle_since;
  for (std::uint64_t seen = 0;;) {
    {
      std::unique_lock lock(mutex_);
      woken_.wait_for(lock, stop, options_.poll, [&] { return hurries_ != seen; });
      seen = hurries_;
    }
    if (stop.stop_requested()) return;
    composer_.refresh(fabric);
    if (options_.idle_limit) power_down_idle(fabric, idle_since);
  }
}

void Warden::power_down_idle(const std::string& fabric,
                             std::map<std::string, Instant>& idle_since) {
  const Instant now = real_clock().now();
  idle_since = composer_.read([&](const State& state) {
    std::map<std::string, Instant> idle;
    for (const auto& [id, housing] : state.housings()) {
      if (housing.fabric != fabric || !housing.enclosure.can_switch) continue;
      if (!housing.enclosure.is_on || state.stock().load(id).taken > 0) continue;
      idle[id] = idle_since.try_emplace(id, now).first->second;
    }
    return idle;
  });
  for (const auto& [id, since] : idle_since) {
    if (now - since >= *options_.idle_limit && !composer_.is_closed()) composer_.power_down(id);
  }
}

void Warden::patrol(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    tidy_records();
    start_errands();
    std::unique_lock lock(mutex_);
    const Instant oldest = real_clock().now() - life_of_reading;
    for (auto& [system, known] : readings_) {
      std::erase_if(known, [&](const auto& one) { return one.second.time < oldest; });
    }
    std::erase_if(readings_, [](const auto& one) { return one.second.empty(); });
    woken_.wait_for(lock, stop, between_patrols, [] { return false; });
  }
  errands_.clear();
}

void Warden::tidy_records() {
  (void)composer_.amend([](const State& state, Edit& edit) -> Answer<> {
    for (const auto& [id, reservation] : state.reservations()) {
      if (reservation.expires <= real_clock().wall()) end_reservation(state, edit, reservation);
    }
    for (const std::string& id : state.draining()) {
      const Block& block = state.blocks().at(id);
      if (state.is_claimed(id)) continue;
      if (block.system.empty()) {
        finish_drain(edit, edit.of(block));
      } else if (block.drain.is_automatic && !block.has_failed()) {
        PERDURE_TRY(return_to_service(state, edit, block));
      }
    }
    for (const auto& [id, system] : state.systems()) {
      if (system.is_found()) continue;
      for (const Block* block : state.blocks_of(id)) {
        if (!block->has_failed() || block->duty != Duty::active) continue;
        PERDURE_TRY(begin_drain(state, edit, *block, {.is_automatic = true}));
      }
    }
    return {};
  });
}

void Warden::start_errands() {
  const Instant now = real_clock().now();
  std::erase_if(resting_until_, [&](const auto& one) { return one.second <= now; });
  for (auto next = errands_.begin(); next != errands_.end();) {
    const auto errand = next++;
    if (errand->second.wait_for(0s) != std::future_status::ready) continue;
    resting_until_[errand->first] = now + errand->second.get();
    errands_.erase(errand);
  }
  composer_.read([&](const State& state) {
    for (const std::string& id : state.draining()) {
      if (!state.is_busy(state.blocks().at(id).system))
        start("block " + id, [this, id] { return swap(id); });
    }
    std::erase_if(streaks_, [&](const auto& one) { return !state.systems().contains(one.first); });
    for (const auto& entry : state.systems()) {
      const std::string& id = entry.first;
      const std::vector<Rule>& rules = entry.second.profile.rules;
      if (rules.empty() || state.is_busy(id)) continue;
      const std::map<std::string, double> readings = readings_of(id);
      streaks_[id].resize(rules.size());
      for (std::size_t index = 0; index < rules.size(); ++index) {
        const Rule& rule = rules[index];
        const double* const reading = find_in(readings, rule.metric);
        const int step =
            judge_rule(rule, count_of_kind(state, id, rule.kind),
                       reading ? std::optional(*reading) : std::nullopt, streaks_[id][index], now);
        if (step == 0) continue;
        start(fmt::format("rule {} {}", id, index),
              [this, id, rule, step] { return resize(id, rule, step); });
      }
    }
  });
}

void Warden::start(const std::string& key, std::function<Duration()> errand) {
  if (errands_.contains(key) || resting_until_.contains(key)) return;
  errands_[key] = std::async(std::launch::async, std::move(errand));
}

Duration Warden::swap(const std::string& id) {
  const auto draft = [&](const State& state) { return draft_swap(state, id); };
  Terms terms{.client = the_service, .mode = Terms::Mode::preview};
  terms.drain = composer_.read([&](const State& state) {
    const Block* const block = find_in(state.blocks(), id);
    return block ? block->drain : Drain();
  });
  Answer<Plan> done = composer_.submit(draft, terms);
  const bool was_tried = done.ok();
  terms.mode = Terms::Mode::apply;
  if (was_tried) done = composer_.submit(draft, terms);
  if (done.ok() || done.error().reason == reason::stopping) return 0s;

  const Refusal& refusal = done.error();
  const bool is_blocked =
      refusal.reason == reason::no_match || refusal.reason == reason::block_in_use;
  (void)composer_.amend([&](const State& state, Edit& edit) -> Answer<> {
    const Block* const block = find_in(state.blocks(), id);
    if (block == nullptr || block->duty != Duty::draining) return {};
    // To try again would stop a healthy job over and over.
    if (!is_blocked && !block->has_failed()) {
      return return_to_service(state, edit, *block, refusal.message);
    }
    if (block->note == refusal.message) return {};
    edit.of(*block).note = refusal.message;
    edit.notices.push_back({Notice::About::block, id, Notice::What::warning,
                            fmt::format("the drain of block {} waits: {}", id, refusal.message)});
    return {};
  });
  return was_tried && !is_blocked ? rest_after_failure : rest_while_blocked;
}

Duration Warden::resize(const std::string& system, const Rule& rule, int step) {
  const auto draft = [&](const State& state) -> Answer<std::vector<Order>> {
    Order order{.action = Order::Action::change, .system = system};
    if (step > 0) order.needs = {{.kind = rule.kind}};
    std::size_t count = 0;
    for (const Block* block : state.blocks_of(system)) {
      if (block->device.kind != rule.kind) continue;
      ++count;
      if (step > 0) order.needs = {need_for_another(*block)};
      Block unforced = *block;
      unforced.drain = {};
      if (step < 0 && obstacle_to_drain(state, unforced, real_clock().now()).empty()) {
        order.removed = {block->id()};
      }
    }
    if (step > 0 ? count >= rule.most : count <= rule.least || order.removed.empty()) return {};
    return std::vector{order};
  };
  const Answer<Plan> done = composer_.submit(draft, {.client = the_service});
  if (done.ok()) return done->steps.empty() ? rest_while_blocked : 0s;
  if (done.error().reason == reason::failed) warn(done.error().message);
  return rest_after_failure;
}

}  // namespace perdure::fabric
