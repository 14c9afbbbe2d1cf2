#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "cluster/http/server.hpp"
#include "cluster/redfish/events.hpp"

namespace perdure::fabric {

struct Task {
  enum class State : std::uint8_t { running, completed, failed, cancelled };

  std::string id;
  std::string client;
  std::string what;  ///< The method and the address.
  WallTime began;
  WallTime ended;
  State state = State::running;
  std::string note;
  Response response;
};

Document task_body(const Task& task);
/// 202 while it runs, and then its own.
Response task_response(const Task& task);

/// What long work is given.
struct Errand {
  std::string ticket;
  std::stop_token cancel;
  std::function<void(const std::string&)> note;  ///< Says what it is waiting for.
};

/// Runs each long request on a thread of its own. One that isn't done in time becomes a task, which
/// is stored. Thread-safe.
class Tasks {
 public:
  static constexpr std::size_t most_finished = 1024;

  /// Those that a stop has cut off are completed or failed, by whether their change was stored.
  static Result<std::unique_ptr<Tasks>> open(Ledger& ledger, Events& events);

  void start(Task task, Duration patience, std::function<Response(const Errand&)> work,
             const http::Reply& reply);
  Records<Task> all() const;
  std::optional<Task> find(const std::string& id) const;
  /// Cancels one that runs, if it hasn't reached the hardware, and forgets one that has ended.
  Status remove(const std::string& id);

 private:
  struct Worker {
    Task task;
    Instant due;
    http::Reply reply;  ///< Until it is used.
    std::stop_source cancel;
    bool is_done = false;
    std::jthread thread;
  };

  Tasks(Ledger& ledger, Events& events) : ledger_(ledger), events_(events) {}
  void finish(Worker& worker, Response response);
  void promote(Worker& worker);
  void keep(const Task& task);
  void watch(const std::stop_token& stop);

  Ledger& ledger_;
  Events& events_;
  mutable std::mutex mutex_;
  std::condition_variable_any never_;
  Records<Task> tasks_;
  std::list<Worker> workers_;
  std::jthread watcher_;
};

}  // namespace perdure::fabric
