#include "checkpoint/engine/daemon.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <list>
#include <map>
#include <set>

#include "base/units.hpp"
#include "base/worker.hpp"
#include "checkpoint/engine/engine.hpp"
#include "checkpoint/engine/local_socket.hpp"
#include "checkpoint/engine/protocol.hpp"
#include "checkpoint/redundancy/peer_server.hpp"
#include "checkpoint/staging/leftover_parity.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "storage/store/event_log.hpp"

namespace perdure {
namespace {

using std::chrono::milliseconds;

/// A dying rank's socket may close before its slots are unlocked, and its peers die soon after.
constexpr Duration settling_time = milliseconds(500);
constexpr Duration tick = milliseconds(100);
constexpr Duration least_heartbeat = milliseconds(5);

Instant now() { return std::chrono::steady_clock::now(); }

struct Client {
  bool has_tasks() const { return !tasks.empty() || !parity_tasks.empty(); }

  Descriptor socket;  ///< Invalid once the rank has gone.
  bool greeted = false;
  protocol::Join join;
  std::shared_ptr<const Store> store;  ///< Set once it has joined.
  std::map<std::uint64_t, FlushTask> tasks;
  std::set<std::uint64_t> parity_tasks;
  std::unique_ptr<Protector> protector;
  std::unique_ptr<PeerServer> server;
  std::deque<Bytes> outbox;
  bool copying = false;
  bool leaving = false;
  bool needs_clearing_up = false;
  bool reported_silent = false;
  Instant last_heard = now();
  Instant last_told = now();
};

class Daemon {
 public:
  Daemon(Descriptor listener, const DaemonOptions& options)
      : listener_(std::move(listener)), options_(options), wakeup_(::eventfd(0, EFD_NONBLOCK)) {}

  Status run(const Descriptor& stop) {
    if (!wakeup_.valid()) return system_failure("create", "an eventfd", errno);
    while (true) {
      wait_for_events(stop);
      pass_on_reports();
      for (Client& client : clients_) serve(client);
      if (has_work() || is_connected()) last_active_ = now();
      if (is_stuck()) return Error{ErrorKind::timeout, "a flush has made no progress in time"};
      if (!has_work() && should_exit()) return {};
      for (Client& client : clients_) {
        if (client.leaving) client.socket = {};
      }
      clients_.remove_if([](const Client& client) {
        return !client.socket.valid() && !client.has_tasks() && !client.needs_clearing_up;
      });
    }
  }

 private:
  struct Report {
    Client* client;
    protocol::StepDone step;
  };

  void wait_for_events(const Descriptor& stop) {
    std::vector<pollfd> watched{{stopping_ ? -1 : stop.get(), POLLIN, 0},
                                {listener_.get(), POLLIN, 0},
                                {wakeup_.get(), POLLIN, 0}};
    Duration patience = has_work() ? tick : 10 * tick;
    for (const Client& client : clients_) {
      const short wanted = client.outbox.empty() ? POLLIN : POLLIN | POLLOUT;
      watched.push_back({client.socket.get(), wanted, 0});
      if (client.has_tasks())
        patience = std::clamp(client.join.heartbeat, least_heartbeat, patience);
    }
    ::poll(watched.data(), watched.size(),
           static_cast<int>(std::chrono::ceil<milliseconds>(patience).count()));
    eventfd_t count = 0;
    ::eventfd_read(wakeup_.get(), &count);
    if (watched[0].revents != 0) {
      stopping_ = true;
      listener_ = {};
    } else if (auto socket = accept_own_user(listener_)) {
      clients_.push_back({.socket = std::move(*socket)});
    }
  }

  void serve(Client& client) {
    while (client.socket.valid() && !client.leaving) {
      const Result<Bytes> packet = receive_packet(client.socket, Duration::zero());
      if (packet.is(ErrorKind::timeout)) break;
      client.last_heard = now();
      client.reported_silent = false;
      if (!packet.ok() || !handle(client, *packet)) drop(client);
    }
    if (client.has_tasks() && client.outbox.empty() &&
        now() - client.last_told >= client.join.heartbeat) {
      tell(client, protocol::Heartbeat{engine_.progress_of(client.join.attempt, client.join.rank)});
    }
    while (!client.outbox.empty() &&
           !send_packet(client.socket, client.outbox.front()).is(ErrorKind::busy)) {
      client.outbox.pop_front();
    }
    watch(client);
    if (client.needs_clearing_up && !client.has_tasks() &&
        now() - client.last_heard >= settling_time &&
        !(client.server && client.server->is_in_demand())) {
      clear_up_after(client);
    }
  }

  /// False if the client should be dropped.
  bool handle(Client& client, ByteView packet) {
    if (!std::exchange(client.greeted, true)) {
      return send_packet(client.socket, protocol::greeting()).ok() &&
             protocol::parse_greeting(packet) == protocol::version;
    }
    const std::optional<protocol::Message> message = protocol::decode(packet);
    if (!message || std::holds_alternative<protocol::Join>(*message) == (client.store != nullptr)) {
      return false;
    }
    if (const auto* join = std::get_if<protocol::Join>(&*message)) {
      client.join = *join;
      client.store = std::make_shared<const Store>(join->store);
      engine_.allow_threads(join->threads);
      patience_ = std::max(patience_, join->timeout);
      has_served_ = true;
    } else if (const auto* task = std::get_if<FlushTask>(&*message)) {
      return accept(client, *task);
    } else if (const auto* protect = std::get_if<protocol::Protect>(&*message)) {
      return accept(client, *protect);
    } else if (const auto* decided = std::get_if<protocol::Decided>(&*message)) {
      if (client.protector) client.protector->decide(decided->write, decided->complete);
    } else if (std::holds_alternative<protocol::Alone>(*message)) {
      if (client.protector) client.protector->stop_waiting();
    } else if (const auto* asked = std::get_if<protocol::Serve>(&*message)) {
      auto server = PeerServer::start(client.store, asked->where, asked->options);
      client.server = server.ok() ? *std::move(server) : nullptr;
      tell(client, protocol::Serving{client.server ? client.server->address() : ""});
    } else if (const auto* copying = std::get_if<protocol::Copying>(&*message)) {
      set_copying(client, copying->now);
    } else if (const auto* leave = std::get_if<protocol::Leave>(&*message)) {
      let_go(client);
      client.leaving = true;
      client.needs_clearing_up = leave->in_haste;
    }
    return true;
  }

  bool accept(Client& client, const FlushTask& task) {
    const Store& store = *client.store;
    const auto is_there = [&](Role role) { return store.has(role); };
    if (!is_there(task.source) ||
        !std::all_of(task.targets.begin(), task.targets.end(), is_there) ||
        client.tasks.contains(task.id)) {
      return false;
    }
    Result<std::shared_ptr<SlotFile>> slot = std::shared_ptr<SlotFile>();
    if (task.needs_slot()) {
      slot =
          SlotFile::open(store.tier(Role::staging).locate(shard_key(task.shard, ShardFile::slot)),
                         SlotFile::Use::flushing);
    }
    if (!slot.ok()) {
      tell(client, protocol::Declined{task.id});
      return true;
    }
    client.tasks[task.id] = task;
    engine_.submit(client.store, task, *std::move(slot), report_to(client));
    return true;
  }

  bool accept(Client& client, const protocol::Protect& protect) {
    if (!client.parity_tasks.insert(protect.task.id).second) return false;
    if (!client.protector) {
      client.protector = std::make_unique<Protector>(client.store, protect.options, engine_);
    }
    client.protector->submit(protect.task, report_to(client));
    return true;
  }

  Engine::Report report_to(Client& client) {
    return [this, &client](std::uint64_t id, const Status& outcome) {
      const std::lock_guard lock(reports_mutex_);
      reports_.push_back({&client, {id, outcome}});
      ::eventfd_write(wakeup_.get(), 1);
    };
  }

  void pass_on_reports() {
    const std::lock_guard lock(reports_mutex_);
    for (const auto& [client, step] : std::exchange(reports_, {})) {
      if (client->parity_tasks.erase(step.task) == 0) {
        FlushTask& task = client->tasks.at(step.task);
        task.finish_step(step.outcome.ok());
        if (task.done) client->tasks.erase(step.task);
      }
      tell(*client, step);
    }
  }

  static void tell(Client& client, const protocol::Message& message) {
    client.last_told = now();
    if (client.socket.valid()) client.outbox.push_back(protocol::encode(message));
  }

  void set_copying(Client& client, bool copying) {
    if (std::exchange(client.copying, copying) == copying) return;
    copying ? engine_.begin_copy() : engine_.end_copy();
  }

  /// Nothing waits for the client any more.
  void let_go(Client& client) {
    set_copying(client, false);
    if (client.protector) client.protector->stop_waiting();
    if (client.store) engine_.note_left(*client.store, client.join.attempt, client.join.rank);
  }

  void drop(Client& client) {
    let_go(client);
    client.socket = {};
    client.outbox.clear();
    client.needs_clearing_up = client.store != nullptr;
  }

  void watch(Client& client) {
    const Duration limit = client.join.watchdog;
    if (limit == Duration::zero() || !client.socket.valid() || now() - client.last_heard < limit ||
        std::exchange(client.reported_silent, true)) {
      return;
    }
    do_chore([store = client.store, join = client.join] {
      Event event{"warning"};
      event.message =
          fmt::format("rank {} has been silent for {}", join.rank, format_duration(join.watchdog));
      EventLog(*store, join.attempt, join.rank).add(std::move(event));
    });
  }

  /// Flushes what the rank never handed over, and frees what is then safe. Failures are logged.
  void clear_up_after(Client& client) {
    client.needs_clearing_up = false;
    do_chore([this, store = client.store, owner = client.join.owner,
              served_peers = client.server != nullptr] {
      const std::vector<Series> series = list_local_series(*store, owner).value_or({});
      (void)adopt_leftovers(*store, series, {}, [this] { chores_.note_progress(); });
      if (served_peers) drop_parity_as_others_finish(*store, series);
      reclaim_staging(*store);
    });
  }

  void do_chore(std::function<void()> chore) {
    ++chores_left_;
    chores_.post([this, chore = std::move(chore)] {
      (void)without_exceptions([&]() -> Status {
        chore();
        return {};
      });
      --chores_left_;
      ::eventfd_write(wakeup_.get(), 1);
    });
  }

  bool has_work() const {
    return chores_left_ > 0 || std::any_of(clients_.begin(), clients_.end(), [](const Client& c) {
             return c.has_tasks() || c.needs_clearing_up;
           });
  }

  bool is_connected() const {
    return std::any_of(clients_.begin(), clients_.end(), [](const Client& client) {
      return client.socket.valid() && !client.leaving;
    });
  }

  bool should_exit() const {
    return !is_connected() && (stopping_ || (options_.transient && has_served_) ||
                               now() - last_active_ >= options_.idle);
  }

  /// While a rank is connected, it is the rank that gives up on a flush.
  bool is_stuck() {
    const std::uint64_t progress = engine_.progress() + chores_.progress();
    if (std::exchange(progress_, progress) != progress || !has_work() || is_connected()) {
      last_progress_ = now();
    }
    return now() - last_progress_ > patience_;
  }

  Descriptor listener_;
  DaemonOptions options_;
  Descriptor wakeup_;
  std::list<Client> clients_;
  std::mutex reports_mutex_;
  std::vector<Report> reports_;
  bool stopping_ = false;
  bool has_served_ = false;
  Instant last_active_ = now();
  Instant last_progress_ = now();
  std::uint64_t progress_ = 0;
  Duration patience_ = std::chrono::minutes(1);
  std::atomic<int> chores_left_ = 0;
  Engine engine_{1, /*serves_node=*/true};
  Worker chores_{"perdure-chores", /*threaded=*/true};
};

}  // namespace

Status serve_ranks(Descriptor listener, const Descriptor& stop, const DaemonOptions& options) {
  // Never destroyed: that would close the last connection early, and wait for a stuck flush.
  static auto* const daemon = new Daemon(std::move(listener), options);
  return daemon->run(stop);
}

}  // namespace perdure
