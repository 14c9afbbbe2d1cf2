#include "training/models/admission.hpp"

#include <algorithm>

#include "base/host.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "training/models/standings.hpp"

namespace perdure::models {
namespace {

constexpr Duration short_pause = std::chrono::milliseconds(1);

/// A new model needs a name that isn't in use, and a copy an original that is still wanted.
Status check_welcome(const Roster& roster, const Model& model) {
  if (model.number != 0) {
    const Model* const original = roster.find(model.number);
    if (original != nullptr && original->is_available()) return {};
    return Error{ErrorKind::not_found, "it has been discarded or evicted"};
  }
  const Model* const namesake = roster.find(model.name);
  if (namesake == nullptr || !namesake->is_available()) return {};
  return Error{ErrorKind::exists, "the cache has a model of that name; discard it, or use another"};
}

Model without_holder(Model model, NodeId node) {
  std::erase(model.holders, node);
  if (model.holders.empty()) model.drop(model.flushing);
  return model;
}

}  // namespace

Result<std::unique_lock<std::mutex>> Admission::take_turn(Link& link) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock()) {
    PERDURE_TRY(link.still_working());
    real_clock().sleep(short_pause);
  }
  return lock;
}

Result<SharedRoster> Admission::reconcile() {
  PERDURE_ASSIGN(SharedRoster after, journal_.change([&](const Roster& roster) -> Result<Change> {
    Change change;
    for (const auto& [number, model] : roster.models) {
      if (model->is_on(self_) && !shelf_.find(number)) {
        change.models.push_back(without_holder(*model, self_));
      }
    }
    return change;
  }));
  for (const auto& [number, held] : shelf_.models()) {
    const Model* const model = after->find(number);
    if (model == nullptr || !model->is_on(self_)) shelf_.remove(number);
  }
  return after;
}

Status Admission::tidy() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) return {};
  Status reconciled = status_of(reconcile());
  shelf_.sweep();
  return reconciled;
}

std::vector<std::uint64_t> Admission::expendable(const Roster& roster,
                                                 const Model* newcomer) const {
  std::vector<Resident> residents;
  if (newcomer != nullptr) residents.push_back({newcomer, newcomer->put});
  for (const auto& [number, held] : shelf_.models()) {
    if (const Model* const model = roster.find(number)) {
      residents.push_back({model, std::max(model->put, held->used.load())});
    }
  }
  std::vector<std::uint64_t> order =
      eviction_order(roster, site_.settings().model_eviction, std::move(residents));
  if (newcomer != nullptr) order.erase(std::ranges::find(order, newcomer->number), order.end());
  return order;
}

/// One that has been kept meanwhile stays.
Status Admission::evict(std::span<const std::uint64_t> numbers) {
  PERDURE_TRY(journal_.change([&](const Roster& roster) -> Result<Change> {
    const Models due = to_flush(roster);
    Change change;
    for (const std::uint64_t number : numbers) {
      const Model* const model = roster.find(number);
      if (std::ranges::count(due, model) == 0)
        change.models.push_back(without_holder(*model, self_));
    }
    return change;
  }));
  return status_of(reconcile());
}

Status Admission::evict_all() {
  const std::lock_guard lock(mutex_);
  PERDURE_ASSIGN(const SharedRoster roster, reconcile());
  Status evicted = evict(expendable(*roster, nullptr));
  shelf_.sweep();
  return evicted;
}

Status Admission::make_room(Link& link, const Model& model, const Shelf::Held& held,
                            const AwaitFlush& await_flush) {
  const Instant deadline = real_clock().now() + site_.settings().timeout;
  while (real_clock().now() < deadline) {
    PERDURE_TRY(link.still_working());
    PERDURE_ASSIGN(const SharedRoster roster, reconcile());
    PERDURE_TRY(check_welcome(*roster, model));
    if (shelf_.fits(held)) return {};

    if (shelf_.would_fit(held, {})) {
      real_clock().sleep(short_pause);  // What has been evicted is still being read.
      continue;
    }
    const std::vector<std::uint64_t> order = expendable(*roster, roster->find(model.number));
    if (!order.empty() && shelf_.would_fit(held, order)) {
      std::size_t count = 1;
      while (count < order.size() && !shelf_.would_fit(held, std::span(order).first(count)))
        ++count;
      PERDURE_TRY(evict(std::span(order).first(count)));
      continue;
    }
    if (model.number != 0) return Error{ErrorKind::busy, "that node is full of better models"};
    std::vector<std::uint64_t> all;
    for (const auto& [number, other] : shelf_.models()) all.push_back(number);
    if (!shelf_.would_fit(held, all)) {
      return make_error(ErrorKind::no_space, "its {} don't fit this node's capacity of {}",
                        format_size(model.bytes), format_size(shelf_.capacity()));
    }
    if (const Status waited = await_flush(); !waited.ok()) {
      return waited.error().within("the cache is full of models that wait for their flush");
    }
  }
  return make_error(ErrorKind::timeout, "the cache has stayed full for {}",
                    format_duration(site_.settings().timeout));
}

/// It hears the sender out even after a failure, which could otherwise not be told.
Status Admission::receive(Link& link, Shelf::Held& held) {
  const std::vector<std::size_t> missing = Shelf::missing(held);
  const std::uint64_t batch = random_id();
  PERDURE_TRY(shelf_.reserve(held, missing, batch, [&] { return link.still_working(); }));
  Encoder out;
  encode_numbers(out, missing);
  out.fixed64(batch);
  PERDURE_TRY(link.say(out.bytes()));

  PERDURE_ASSIGN(const ByteView answer, link.hear());
  Decoder in(answer);
  const std::vector<std::uint64_t> unfilled = decode_numbers(in, held.tensors.size());
  if (!in.finished() || !std::ranges::includes(missing, unfilled)) return senseless_request();
  std::size_t to_come = 0;
  for (const std::size_t region : unfilled) to_come += held.manifest.regions[region].chunk_count;
  Status connected;
  const auto next = [&](std::size_t, Bytes&) {
    --to_come;
    Result<ByteView> bytes = link.hear();
    connected = status_of(bytes);
    return bytes;
  };
  Status written;
  Bytes unused;
  for (const std::size_t region : unfilled) {
    written = fill_tensor(Shelf::path_of(held, region), held.manifest, region, next, unused);
    if (!written.ok()) break;
  }
  while (to_come > 0 && connected.ok()) (void)next(0, unused);
  return written;
}

Result<std::uint64_t> Admission::enter(Model model) {
  std::uint64_t number = 0;
  const auto decide = [&](const Roster& roster) -> Result<Change> {
    PERDURE_TRY(check_welcome(roster, model));
    Model entered = model.number == 0 ? model : *roster.find(model.number);
    number = entered.number = model.number == 0 ? roster.next_number() : model.number;
    if (!entered.is_on(self_)) entered.holders.push_back(self_);
    return Change{.models = {std::move(entered)}};
  };
  PERDURE_TRY(journal_.change(decide));
  return number;
}

Result<std::uint64_t> Admission::admit(Link& link, Model model, Manifest manifest,
                                       const AwaitFlush& await_flush) {
  // Taking turns stores once what several trials bring at the same time.
  PERDURE_ASSIGN(const auto turn, take_turn(link));
  const Shelf::SharedHeld held = shelf_.prepare(std::move(manifest));
  PERDURE_TRY(make_room(link, model, *held, await_flush));
  PERDURE_TRY(receive(link, *held));
  PERDURE_ASSIGN(const std::uint64_t number, enter(std::move(model)));
  if (const Status placed = shelf_.place(number, held); !placed.ok()) {
    (void)reconcile();
    return placed.error();
  }
  return number;
}

}  // namespace perdure::models
