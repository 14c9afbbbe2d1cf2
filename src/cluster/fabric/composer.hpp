#pragma once

#include <condition_variable>
#include <list>
#include <stop_token>

#include "cluster/fabric/driver.hpp"
#include "cluster/fabric/ledger.hpp"
#include "cluster/fabric/planner.hpp"

namespace perdure::fabric {

struct Fabric {
  std::string name;
  std::string type;  ///< Of its driver.
  std::string url;   ///< If that talks to a service.
  std::unique_ptr<Driver> driver;
  /// For an agent that has announced itself: tells it the context to send events with.
  std::function<Status()> greet;
};

enum class HookPoint : std::uint8_t { before_detach, after_attach };

struct HookCall {
  HookPoint point;
  std::string system;
  Device device;
  std::vector<Device> hosts;  ///< The system's compute blocks.
};

struct ComposerOptions {
  bool is_read_only = false;
  Duration reservation_term = std::chrono::minutes(5);
  std::function<Status(const HookCall&)> hook;
  /// With the next, called while the state is locked.
  std::function<Quota(const std::string& client)> quota_of;
  std::function<void(const Notice&)> tell;
};

struct Terms {
  enum class Mode : std::uint8_t { apply, preview, reserve };

  Client client;
  Mode mode = Mode::apply;
  Duration patience{0};     ///< For blocks to become free.
  std::string reservation;  ///< To apply.
  std::string manifest;     ///< To keep with a new reservation.
  std::string ticket;
  std::stop_token cancel;
  std::optional<Drain> drain;  ///< Any job stops, and the drained blocks leave service.
  std::string stack;           ///< Requests for one of a client's stacks take turns.
};

/// What `perdure run --on` tells of its job, and what it is told.
struct JobReport {
  enum class State : std::uint8_t { running, stopped, ended };

  std::string id;
  std::string name;
  std::string host;
  State state = State::running;
};

struct JobOrder {
  std::optional<Duration> stop_within;  ///< If it is to stop, or to stay stopped.
  std::string cause;
};

struct Tallies {
  std::uint64_t applied = 0;
  std::uint64_t refused = 0;
  std::uint64_t undone = 0;
  std::uint64_t waiting = 0;
  double applied_seconds = 0;
  std::map<std::string, std::string> troubles;  ///< Of the fabrics that don't answer.
};

/// Owns the state, and keeps it in step with the hardware. Thread-safe: operations on different
/// systems overlap, apart from their calls to one driver.
class Composer {
 public:
  /// Makes orders from the state as it is then. It may be called several times.
  using Draft = std::function<Answer<std::vector<Order>>(const State&)>;

  /// Undoes what a crash has left half done, as far as the fabrics answer.
  static Result<std::unique_ptr<Composer>> open(Ledger& ledger, std::vector<Fabric> fabrics,
                                                ComposerOptions options);

  /// Carries out all orders or none. It blocks for as long as that takes.
  Answer<Plan> submit(const Draft& draft, const Terms& terms);
  /// Changes records alone.
  Answer<> amend(const std::function<Answer<>(const State&, Edit&)>& change);

  template <class Look>
  auto read(Look look) const {
    const std::lock_guard lock(mutex_);
    return look(state_);
  }
  /// Returns false if it gave up.
  bool await(const std::function<bool(const State&)>& condition, const std::stop_token& cancel);

  Answer<JobOrder> attend(const std::string& system, const Client& client, const JobReport& report);

  /// Reads a fabric's inventory, moves devices off lost paths, and undoes what couldn't be before.
  void refresh(const std::string& fabric);
  /// Unless it has found a use.
  void power_down(const std::string& enclosure);

  /// Makes all waits fail.
  void close();
  bool is_closed() const;
  const ComposerOptions& options() const { return options_; }
  const std::vector<Fabric>& fabrics() const { return fabrics_; }
  Tallies tallies() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  class Turn;
  struct Waiter {
    std::vector<Order> orders;
    Instant insists_at;  ///< From then on, it holds blocks back in every zone.
  };
  struct Halt {
    Instant deadline;
    std::string cause;
  };
  struct Line {
    Driver* driver = nullptr;
    std::mutex mutex;  ///< Taken before the state's.
  };

  Composer(Ledger& ledger, std::vector<Fabric> fabrics, ComposerOptions options);

  Status store(const Edit& edit);
  Answer<Plan> await_plan(Lock& lock, const Draft& draft, const Terms& terms, const Turn& turn);
  Answer<Plan> plan_in_turn(const std::vector<Order>& orders, const Terms& terms,
                            const Waiter* self);
  Answer<Plan> reserve(Plan plan, const Terms& terms);
  Drain drain_as_it_stands(const Plan& plan, const Terms& terms) const;
  Answer<> stop_jobs(Lock& lock, const Plan& plan, const Terms& terms);
  Edit conclusion(const Plan& plan, const Terms& terms) const;

  Status carry_out(const Intent& intent, Names& hooked);
  Status run_hook(HookPoint point, const Intent& intent, const Move& move);
  Status push(const std::string& fabric, const std::vector<Change>& changes);
  void settle(const std::string& fabric);
  void give_back_owed(const std::string& fabric);
  Status finish_giving_back(const Intent& intent);
  Status undo(const Intent& intent, const Names& hooked);
  Status undo_on(const std::string& fabric, const Intent& intent);
  void resume_undoing();
  Status take_inventory(const std::string& fabric);

  Ledger& ledger_;
  const std::vector<Fabric> fabrics_;
  const ComposerOptions options_;
  std::map<std::string, Line> lines_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  State state_;
  std::list<Waiter> waiters_;
  std::multiset<std::string> turns_;
  std::map<std::string, Halt> halts_;
  std::set<std::string> abandoned_;  ///< Intents that no thread is working on.
  Tallies tallies_;
  bool is_closed_ = false;
};

}  // namespace perdure::fabric
