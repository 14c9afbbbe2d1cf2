#include "storage/tiers/bounded_tier.hpp"

#include <algorithm>
#include <atomic>
#include <span>

#include "base/host.hpp"

namespace perdure {
namespace {

using IfAbsent = SharedBlock::IfAbsent;

constexpr std::size_t most_claims = 1000;
constexpr Duration least_recount_gap = std::chrono::seconds(1);
constexpr int recount_gap_per_cost = 100;

/// An object that is being written.
struct Claim {
  void release() {
    bytes = 0;
    key_hash = 0;
    owner = 0;
  }

  std::atomic<std::uint64_t> owner;  ///< Half of its machine's id, and its pid; 0 if free.
  std::atomic<std::uint64_t> key_hash;
  std::atomic<std::uint64_t> bytes;
};

std::uint64_t owner_of(ProcessId process) { return process.machine << 32U | process.pid; }
std::uint64_t hash_of(const std::string& key) { return std::hash<std::string>{}(key) | 1U; }

}  // namespace

/// In use are `offset + committed` and the claims. Each step is ordered so that a race, or a death
/// between two steps, counts bytes twice rather than not at all.
struct BoundedTier::Account {
  std::span<const Claim> claims_in_use() const {
    return std::span(claims).first(std::min(claims_used.load(), most_claims));
  }

  Claim* take_claim(std::uint64_t owner) {
    for (std::size_t index = 0; index < most_claims; ++index) {
      std::uint64_t nobody = 0;
      if (!claims[index].owner.compare_exchange_strong(nobody, owner)) continue;
      std::size_t used = claims_used;
      while (used <= index && !claims_used.compare_exchange_weak(used, index + 1)) {
      }
      return &claims[index];
    }
    return nullptr;
  }

  /// Takes over the claims of processes that have died. What those wrote stays claimed until it
  /// has been counted as files.
  std::vector<Claim*> adopt_orphans() {
    const ProcessId self = this_process();
    std::vector<Claim*> orphans;
    for (Claim& claim : claims) {
      std::uint64_t owner = claim.owner;
      const ProcessId process{self.machine, static_cast<std::uint32_t>(owner)};
      if (owner == 0 || owner != owner_of(process) || is_running(process).value_or(true)) continue;
      if (!claim.owner.compare_exchange_strong(owner, owner_of(self))) continue;
      claim.key_hash = 0;
      orphans.push_back(&claim);
    }
    return orphans;
  }

  std::atomic<std::int64_t> offset;
  std::atomic<std::int64_t> committed;  ///< Only ever grows.
  std::atomic<bool> is_counted;
  std::atomic<Duration::rep> counted_at_ns;
  std::atomic<Duration::rep> count_cost_ns;
  std::atomic<std::size_t> claims_used;
  std::array<Claim, most_claims> claims;
};

class BoundedTier::Writer final : public WriterWrapper {
 public:
  Writer(std::unique_ptr<ObjectWriter> inner, BoundedTier& tier, View account, Claim& claim,
         std::string key)
      : WriterWrapper(std::move(inner)),
        tier_(tier),
        account_(std::move(account)),
        claim_(&claim),
        key_(std::move(key)) {}
  ~Writer() override {
    discard();
    if (claim_ != nullptr) claim_->release();
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  Status commit() override {
    Status outcome = WriterWrapper::commit();
    if (claim_ == nullptr) return outcome;
    // One that fails may have put the object in place all the same.
    account_->committed += static_cast<std::int64_t>(claim_->bytes.load());
    std::exchange(claim_, nullptr)->release();
    if (!outcome.ok()) account_->is_counted = false;
    return outcome;
  }

 private:
  Status write(ByteView bytes, bool stable) override {
    if (claim_ != nullptr && !admit(bytes.size())) {
      PERDURE_TRY(tier_.recount(account_));
      if (!admit(bytes.size())) return refusal();
    }
    return WriterWrapper::write(bytes, stable);
  }

  bool admit(std::uint64_t bytes) {
    claim_->bytes += bytes;
    if (tier_.used(account_) <= tier_.capacity_.bytes) return true;
    claim_->bytes -= bytes;
    return false;
  }

  Error refusal() const {
    const std::string path = tier_.locate(key_);
    return {ErrorKind::no_space,
            fmt::format("cannot write {}: that would take more than {}; raise `capacity`, or keep "
                        "fewer versions there",
                        path, tier_.capacity_.description),
            path};
  }

  BoundedTier& tier_;
  View account_;
  Claim* claim_;
  std::string key_;
};

BoundedTier::BoundedTier(std::unique_ptr<Tier> inner, Clock& clock, Capacity capacity)
    : TierWrapper(std::move(inner)),
      clock_(clock),
      capacity_(std::move(capacity)),
      block_(capacity_.state_path, sizeof(Account)) {}

Result<std::unique_ptr<ObjectWriter>> BoundedTier::begin_put(const std::string& key,
                                                             const PutOptions& options) {
  if (!capacity_.counts(key)) return inner().begin_put(key, options);
  View account = block_.view<Account>(IfAbsent::create);
  if (!account->is_counted || !account.is_shared) PERDURE_TRY(recount(account));
  PERDURE_ASSIGN(auto writer, inner().begin_put(key, options));
  Claim* claim = account->take_claim(owner_of(this_process()));
  if (claim == nullptr) {
    PERDURE_TRY(recount(account));
    claim = account->take_claim(owner_of(this_process()));
  }
  if (claim == nullptr) {
    return make_error(ErrorKind::busy,
                      "cannot write {}: this node is already writing {} files there", locate(key),
                      most_claims);
  }
  claim->key_hash = hash_of(key);
  return std::make_unique<Writer>(std::move(writer), *this, std::move(account), *claim, key);
}

Status BoundedTier::remove(const std::string& key) {
  if (!capacity_.counts(key)) return inner().remove(key);
  const View account = block_.view<Account>(IfAbsent::go_without);
  std::int64_t offset = account->offset;
  const std::uint64_t size = account->is_counted ? size_of(key).value_or(0) : 0;
  PERDURE_TRY(inner().remove(key));
  // If the offset has moved, a recount may already have found the object gone.
  if (!account->offset.compare_exchange_strong(offset, offset - static_cast<std::int64_t>(size))) {
    account->is_counted = false;
  }
  return {};
}

Result<std::uint64_t> BoundedTier::room() {
  const View account = block_.view<Account>(IfAbsent::create);
  const Duration age = clock_.now().time_since_epoch() - Duration(account->counted_at_ns);
  const Duration gap =
      std::max(least_recount_gap, recount_gap_per_cost * Duration(account->count_cost_ns));
  if (!account->is_counted || age > gap || age < Duration::zero()) PERDURE_TRY(recount(account));
  return (capacity_.bytes - std::min(capacity_.bytes, used(account))) / sharers(account);
}

std::uint64_t BoundedTier::sharers(const View& account) const {
  return account.is_shared ? 1 : std::max(capacity_.processes, 1U);
}

std::uint64_t BoundedTier::used(const View& account) const {
  std::uint64_t claimed = 0;
  for (const Claim& claim : account->claims_in_use()) claimed += claim.bytes;
  const std::int64_t offset = account->offset;
  const std::int64_t stored = std::max<std::int64_t>(offset + account->committed, 0);
  return static_cast<std::uint64_t>(stored) + claimed * sharers(account);
}

Status BoundedTier::recount(const View& account) {
  const Instant start = clock_.now();
  const std::vector<Claim*> orphans = account->adopt_orphans();
  const std::int64_t committed = account->committed;
  const Result<std::uint64_t> found = bytes_below("", *account.state);
  if (found.ok()) account->offset = static_cast<std::int64_t>(*found) - committed;
  account->is_counted = found.ok();
  for (Claim* orphan : orphans) orphan->release();
  account->counted_at_ns = start.time_since_epoch().count();
  account->count_cost_ns = (clock_.now() - start).count();
  return status_of(found);
}

Result<std::uint64_t> BoundedTier::bytes_below(const std::string& folder, const Account& account) {
  PERDURE_ASSIGN(const std::vector<TierEntry> entries, inner().list(folder));
  const std::string prefix = folder.empty() ? "" : folder + '/';
  std::uint64_t total = 0;
  for (const TierEntry& entry : entries) {
    const bool is_unfinished = !entry.unfinished_name.empty();
    const std::string key = prefix + (is_unfinished ? entry.unfinished_name : entry.name);
    const auto is_its_claim = [hash = hash_of(key)](const Claim& claim) {
      return claim.key_hash == hash;
    };
    if (!entry.is_folder && !capacity_.counts(key)) continue;
    if (is_unfinished && std::ranges::any_of(account.claims_in_use(), is_its_claim)) continue;
    PERDURE_ASSIGN(const std::uint64_t bytes,
                   entry.is_folder ? bytes_below(key, account) : size_of(prefix + entry.name));
    total += bytes;
  }
  return total;
}

Result<std::uint64_t> BoundedTier::size_of(const std::string& key) {
  const auto object = inner().open(key);
  if (object.is(ErrorKind::not_found)) return std::uint64_t{0};
  PERDURE_TRY(object);
  return (*object)->size();
}

}  // namespace perdure
