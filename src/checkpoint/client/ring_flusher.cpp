#include "checkpoint/client/ring_flusher.hpp"

#include <condition_variable>
#include <mutex>

#include "base/threads.hpp"
#include "base/units.hpp"
#include "storage/store/chunk_encoder.hpp"
#include "storage/store/flush.hpp"

namespace perdure {
namespace {

constexpr std::size_t chunks_per_thread = 2;
/// How often a waiting checkpoint asks again whether a spill would be better.
constexpr Duration moment = std::chrono::milliseconds(20);

}  // namespace

/// What the thread uses, which it keeps alive if it is left behind.
class RingFlusher::State {
 public:
  enum class Order : std::uint8_t { flush, pause, finish, cancel };

  explicit State(RingOptions given)
      : options(std::move(given)), holds(*options.store), ring(options.memory.size()) {}

  Status open_pack(const Manifest& writing, std::uint64_t expected) {
    const Store& store = *options.store;
    Status opened = Error{ErrorKind::not_found};
    for (const Role target : store.flush_targets()) {
      auto begun =
          PackWriter::begin(store.tier(target), shard_key(writing.shard, options.kind), expected);
      opened = begun.ok() ? Status{} : store.on_tier(target, begun.error());
      if (!begun.ok()) continue;
      role = target;
      pack.emplace(*std::move(begun));
      const bool reuses = store.address().policy.incremental && expected >= least_incremental_shard;
      encoder.emplace(store, target, writing.transforms,
                      reuses ? ReusableChunks::gather(store, target, writing, options.bases, holds)
                             : ReusableChunks());
      break;
    }
    return opened;
  }

  void run() {
    const Status outcome = without_exceptions([&] { return work(); });
    pack.reset();
    holds.release_all();
    const std::lock_guard lock(mutex);
    if (!outcome.ok()) failure = options.store->on_tier(*role, outcome.error());
    ended = true;
    changed.notify_all();
  }

  const RingOptions options;
  Holds holds;
  std::optional<Role> role;
  std::optional<PackWriter> pack;
  std::optional<ChunkEncoder> encoder;

  std::mutex mutex;
  std::condition_variable changed;
  ChunkRing ring;
  std::vector<PlacedChunk> flushed;
  Order order = Order::flush;
  bool busy = false;
  bool ended = false;
  std::uint64_t progress = 0;
  Status failure;
  std::vector<Manifest> manifests;
  ChunkList loose;
  std::uint64_t pack_size = 0;

 private:
  Status work() {
    std::unique_lock lock(mutex);
    while (true) {
      busy = false;
      changed.notify_all();
      changed.wait(lock, [&] {
        return order > Order::pause || (order == Order::flush && !ring.chunks().empty());
      });
      if (order == Order::cancel) return {};
      if (order == Order::finish) break;
      busy = true;
      const std::size_t threads = encoder->threads();
      const auto count = static_cast<std::ptrdiff_t>(
          std::min(ring.chunks().size(), threads == 1 ? 1 : threads * chunks_per_thread));
      const std::vector<LandedChunk> batch(ring.chunks().begin(), ring.chunks().begin() + count);
      lock.unlock();
      PERDURE_TRY(flush(batch, threads));
      lock.lock();
    }
    lock.unlock();
    PERDURE_TRY(encoder->reusable().check_base());
    PERDURE_TRY(pack->finish(manifests, loose));
    pack_size = pack->size();
    return {};
  }

  Status flush(const std::vector<LandedChunk>& batch, std::size_t threads) {
    if (encoded_.size() < batch.size()) encoded_.resize(batch.size());
    PERDURE_TRY(parallel_for(batch.size(), threads, [&](std::size_t at, std::size_t) -> Status {
      const LandedChunk& landed = batch[at];
      const ByteView raw = options.memory.subspan(landed.offset, landed.size);
      const Hash hash = hash_bytes(raw);
      if (landed.known_hash != Hash{} && landed.known_hash != hash) {
        return make_error(ErrorKind::damaged, "part of region \"{}\" is damaged in staging",
                          landed.region->name);
      }
      return encoder->encode(*landed.region, raw, hash, encoded_[at]);
    }));
    for (std::size_t at = 0; at < batch.size(); ++at) {
      PERDURE_ASSIGN(const Chunk chunk, encoder->write(*pack, encoded_[at]));
      const std::lock_guard lock(mutex);
      flushed.push_back({batch[at].index, chunk});
      ring.pop();
      ++progress;
      changed.notify_all();
    }
    return {};
  }

  std::vector<EncodedChunk> encoded_;
};

RingFlusher::RingFlusher(std::shared_ptr<State> state, std::function<Status()> carry_on)
    : state_(std::move(state)), carry_on_(std::move(carry_on)) {}

Result<std::unique_ptr<RingFlusher>> RingFlusher::open(RingOptions options, const Manifest& writing,
                                                       std::uint64_t expected) {
  auto carry_on = std::exchange(options.carry_on, {});
  auto state = std::make_shared<State>(std::move(options));
  state->failure = state->open_pack(writing, expected);
  std::unique_ptr<RingFlusher> flusher(new RingFlusher(state, std::move(carry_on)));
  if (state->role) flusher->thread_ = start_thread("perdure-ring", [state] { state->run(); });
  return flusher;
}

RingFlusher::~RingFlusher() {
  if (!thread_.joinable()) return;
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  state.order = State::Order::cancel;
  state.changed.notify_all();
  const Duration patience = state.options.store->address().timeout - still_for_;
  if (!state.changed.wait_for(lock, patience, [&] { return state.ended; })) thread_.detach();
}

std::optional<Role> RingFlusher::role() const { return state_->role; }

const std::vector<PackRef>& RingFlusher::packs() const { return state_->encoder->packs(); }

std::optional<Chunk> RingFlusher::find_reusable(const ChunkKey& key) const {
  return state_->encoder ? state_->encoder->reusable().find(key) : std::nullopt;
}

Result<std::optional<std::uint64_t>> RingFlusher::room_for(std::uint32_t size) {
  const std::lock_guard lock(state_->mutex);
  if (state_->role) PERDURE_TRY(state_->failure);
  return state_->ring.room_for(size);
}

void RingFlusher::land(LandedChunk chunk) {
  const std::lock_guard lock(state_->mutex);
  state_->ring.push(std::move(chunk));
  if (!state_->busy) state_->changed.notify_all();
}

std::uint64_t RingFlusher::unflushed() {
  const std::lock_guard lock(state_->mutex);
  return state_->ring.bytes();
}

/// `condition` is called with the lock held.
Status RingFlusher::wait_until(const std::function<bool()>& condition, Duration at_most) {
  State& state = *state_;
  const Store& store = *state.options.store;
  for (Duration waited{0}; waited < at_most; waited += moment) {
    std::unique_lock lock(state.mutex);
    const bool met =
        state.changed.wait_for(lock, moment, [&] { return !state.failure.ok() || condition(); });
    PERDURE_TRY(state.failure);
    const bool moved = std::exchange(seen_progress_, state.progress) != state.progress;
    lock.unlock();
    // Counting moments, rather than time, forgives a pause of the whole job.
    still_for_ = moved || met ? Duration::zero() : still_for_ + moment;
    if (moved) PERDURE_TRY(carry_on_());
    if (met) break;
    if (still_for_ < store.address().timeout) continue;
    const std::string path = store.tier(*state.role).locate("");
    return store.on_tier(
        *state.role,
        {ErrorKind::timeout,
         fmt::format("the flush to {} has made no progress for {}; `timeout` sets this limit", path,
                     format_duration(store.address().timeout)),
         path});
  }
  return {};
}

Status RingFlusher::wait_a_little() {
  return wait_until([&] { return state_->progress != seen_progress_; }, moment);
}

Result<RingFlusher::Outcome> RingFlusher::stop(bool drain) {
  State& state = *state_;
  if (drain && unflushed() > 0) {
    PERDURE_TRY(wait_until([&] { return state.ring.chunks().empty(); }, Duration::max()));
  }
  if (state.role) {
    std::unique_lock lock(state.mutex);
    state.order = State::Order::pause;
    lock.unlock();
    PERDURE_TRY(wait_until([&] { return !state.busy; }, Duration::max()));
  }
  const std::lock_guard lock(state.mutex);
  return Outcome{std::move(state.flushed),
                 {state.ring.chunks().begin(), state.ring.chunks().end()}};
}

Result<std::uint64_t> RingFlusher::finish(std::vector<Manifest> manifests, ChunkList loose) {
  State& state = *state_;
  {
    const std::lock_guard lock(state.mutex);
    state.manifests = std::move(manifests);
    state.loose = std::move(loose);
    state.order = State::Order::finish;
    state.changed.notify_all();
  }
  PERDURE_TRY(wait_until([&] { return state.ended; }, Duration::max()));
  return state.pack_size;
}

}  // namespace perdure
