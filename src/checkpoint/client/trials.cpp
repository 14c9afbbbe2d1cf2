#include "checkpoint/client/trials.hpp"

#include <condition_variable>
#include <mutex>

#include "base/threads.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

/// Other machines take a restore for dead once its note has gone unrenewed for this long.
constexpr Duration trial_lifetime = std::chrono::seconds(30);

}  // namespace

/// The note of a restore in progress, which is renewed while this lives and then removed.
class Trials::Lease {
 public:
  Lease(const Store& store, std::vector<Role> roles, Series series, StandingNote note)
      : store_(store), roles_(std::move(roles)), series_(std::move(series)), note_(note) {
    if (!renew()) return;
    renewer_ = start_thread("perdure-trial", [this] {
      std::unique_lock lock(mutex_);
      while (!stop_.wait_for(lock, trial_lifetime / 4, [&] { return stopping_; })) {
        (void)without_exceptions([&]() -> Result<bool> { return renew(); });
      }
    });
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  ~Lease() {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    stop_.notify_all();
    (void)without_exceptions([&] {
      for (const auto& [role, key] : written_) (void)store_.tier(role).remove(key);
      return Status{};
    });
  }

 private:
  /// Whether any tier has the note.
  bool renew() {
    note_.expires_unix_s = unix_seconds(store_.clock().wall() + trial_lifetime);
    const std::string key = standing_key(series_, note_);
    for (const Role role : roles_) {
      Tier& tier = store_.tier(role);
      if (!put_record(tier, key, {}, {.synced = false}).ok()) continue;
      const std::string earlier = std::exchange(written_[role], key);
      if (!earlier.empty() && earlier != key) (void)tier.remove(earlier);
    }
    return !written_.empty();
  }

  const Store& store_;
  const std::vector<Role> roles_;
  const Series series_;
  StandingNote note_;
  std::map<Role, std::string> written_;
  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::jthread renewer_;
};

Trials::Trials(const Membership& member, OnPassedOver on_passed_over)
    : member_(member), on_passed_over_(std::move(on_passed_over)) {}

Trials::~Trials() {
  (void)without_exceptions([&] {
    if (lease_) fail();
    return Status{};
  });
}

std::vector<Role> Trials::kept_roles() const {
  std::vector<Role> roles = noted_roles(*member_.store);
  std::erase_if(roles, [&](Role role) {
    return member_.store->is_shared(role) ? member_.rank != 0 : !member_.leads_node();
  });
  return roles;
}

Result<std::string> Trials::take_up(Group& group, const Series& series, const WriteId& write,
                                    Notes listed) {
  drop();
  const Store& store = *member_.store;
  const auto known = remembered_.find({series, write});
  Standing mine = known == remembered_.end() ? Standing{} : known->second.standing;
  std::map<Role, Standing> on_tier;
  for (const auto& [role, notes] : listed) {
    on_tier[role] = standing_of(notes, store.clock().wall());
    mine = std::max(mine, on_tier[role]);
  }
  std::uint64_t inverted = ~(std::uint64_t{mine.epoch} << 32 | mine.failures);
  PERDURE_TRY(group.reduce({&inverted, 1}, Reduce::minimum));
  const Standing standing{static_cast<std::uint32_t>(~inverted >> 32),
                          static_cast<std::uint32_t>(~inverted)};
  subject_ = {series, write, standing, std::move(listed)};
  if (standing.is_passed_over()) on_passed_over_(series, write);
  if (standing.epoch == 0 && !standing.is_passed_over()) return "";

  PERDURE_ASSIGN(const std::string reason, share_reason(group, *subject_));
  // Retention goes by what its own tier says, and the next launch may have only some of these
  // nodes.
  for (const Role role : kept_roles()) {
    if (on_tier[role] < standing)
      (void)put_standing(store.tier(role), series, write, standing, reason);
  }
  return describe_objection(standing, reason);
}

Result<std::string> Trials::share_reason(Group& group, const Subject& subject) const {
  if (!subject.standing.is_rejected()) return "";
  std::string reason;
  if (!subject.listed.empty()) {
    reason = read_reason(*member_.store, subject.series, subject.write, subject.standing);
  }
  const auto known = remembered_.find({subject.series, subject.write});
  if (reason.empty() && known != remembered_.end()) reason = known->second.reason;

  std::uint64_t teller = reason.empty() ? group.size() : group.rank();
  PERDURE_TRY(group.reduce({&teller, 1}, Reduce::minimum));
  if (teller == group.size()) return "";
  Bytes bytes(bytes_of(reason).begin(), bytes_of(reason).end());
  PERDURE_TRY(group.share(bytes, static_cast<std::uint32_t>(teller)));
  return std::string(text_of(bytes));
}

void Trials::drop() {
  withdraw();
  subject_.reset();
}

bool Trials::is_about(const Series& series, const WriteId& write) const {
  return subject_ && subject_->series == series && subject_->write == write;
}

void Trials::remember(Standing standing, std::string reason) {
  subject_->standing = standing;
  remembered_[{subject_->series, subject_->write}] = {standing, std::move(reason)};
  if (standing.is_passed_over()) on_passed_over_(subject_->series, subject_->write);
}

void Trials::begin() {
  if (!subject_ || lease_ || subject_->standing.is_rejected()) return;
  // The ranks must stay in step, and a restore can do without being counted.
  (void)without_exceptions([&] {
    const Standing standing = subject_->standing;
    const StandingNote note{subject_->write, standing.epoch, standing.failures + 1, this_process(),
                            random_id()};
    lease_ = std::make_unique<Lease>(*member_.store, kept_roles(), subject_->series, note);
    return Status{};
  });
}

void Trials::withdraw() { lease_.reset(); }

void Trials::fail() {
  const std::unique_ptr<Lease> ending = std::move(lease_);
  if (!subject_ || subject_->standing.is_rejected()) return;
  remember({subject_->standing.epoch, subject_->standing.failures + 1});
  for (const Role role : kept_roles()) {
    (void)put_standing(member_.store->tier(role), subject_->series, subject_->write,
                       subject_->standing, "");
  }
}

void Trials::succeed() {
  withdraw();
  if (!subject_ || subject_->standing.is_rejected() || subject_->standing.failures == 0) return;
  remember(subject_->standing.accepted());
  for (const Role role : kept_roles()) {
    Tier& tier = member_.store->tier(role);
    if (!put_standing(tier, subject_->series, subject_->write, subject_->standing, "").ok())
      continue;
    remove_notes(tier, subject_->series, std::exchange(subject_->listed[role], {}));
  }
}

Status Trials::reject(const std::string& reason, bool alone) {
  withdraw();
  const Ruling ruling{/*rejects=*/true, reason, subject_->standing,
                      alone ? noted_roles(*member_.store) : kept_roles()};
  Standing standing;
  const Status recorded =
      rule_on(*member_.store, subject_->series, subject_->write, ruling, standing);
  remember(standing, reason);
  if (recorded.ok()) return {};
  return recorded.error().within(
      fmt::format("only this job will pass over {}, since its rejection can't be recorded",
                  describe(subject_->series, subject_->write)));
}

}  // namespace perdure
