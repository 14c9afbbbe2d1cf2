#include "cluster/redfish/tasks.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "cluster/fabric/records.hpp"
#include "cluster/http/secrets.hpp"

namespace perdure::fabric {
namespace {

constexpr std::ptrdiff_t most_running = 512;
constexpr std::ptrdiff_t most_running_each = 256;

/// In the order of Task::State.
constexpr std::array task_states{"Running", "Completed", "Exception", "Cancelled"};
constexpr std::array task_messages{"TaskStarted", "TaskCompletedOK", "TaskAborted",
                                   "TaskCancelled"};

Ledger::Entry entry_of(const Task& task) {
  return {"task", task.id,
          http::text_of({{"client", task.client},
                         {"what", task.what},
                         {"began", unix_seconds(task.began)},
                         {"ended", unix_seconds(task.ended)},
                         {"state", static_cast<unsigned>(task.state)},
                         {"note", task.note},
                         {"status", task.response.status},
                         {"headers", task.response.headers},
                         {"body", task.response.body}})};
}

Task task_in(const std::string& id, const std::string& text) {
  using namespace http;
  const Document record = parse_document(text).value_or(Document());
  const auto time = [&](const char* key) {
    return WallTime(std::chrono::seconds(count_at(record, key)));
  };
  Task task{id,
            text_at(record, "client"),
            text_at(record, "what"),
            time("began"),
            time("ended"),
            static_cast<Task::State>(count_at(record, "state") % task_states.size()),
            text_at(record, "note")};
  task.response = {static_cast<unsigned>(count_at(record, "status")), {}, text_at(record, "body")};
  for (const auto& [name, value] : fields_at(record, "headers")) {
    task.response.headers[name] = text_at(value, "");
  }
  return task;
}

Event event_of(const Task& task) {
  const auto state = static_cast<std::size_t>(task.state);
  return {"Task",
          uri::tasks / task.id,
          fmt::format("TaskEvent.1.0.{}", task_messages.at(state)),
          task.note.empty() ? fmt::format("{}: {}", task.what, task_states.at(state)) : task.note,
          {task.id},
          task.state == Task::State::failed      ? Health::critical
          : task.state == Task::State::cancelled ? Health::warning
                                                 : Health::ok};
}

void end_task(Task& task, Response response, bool was_cancelled) {
  task.ended = real_clock().wall();
  task.state = response.is_success() ? Task::State::completed
               : was_cancelled       ? Task::State::cancelled
                                     : Task::State::failed;
  task.note =
      http::text_at(http::parse_document(response.body).value_or(Document()), "error/message");
  task.response = std::move(response);
}

/// For one whose change was stored, and whose response wasn't.
Response response_after_restart(const Task& task, const std::string& made) {
  if (task.what == "POST " + uri::systems) {
    Response response = json_response(201, link_to(uri::systems / made));
    response.headers["Location"] = uri::systems / made;
    return response;
  }
  const bool has_reserved = task.what.ends_with(".Compose") && !made.empty();
  return has_reserved ? json_response(200, {{"ReservationId", made}}) : Response{204};
}

}  // namespace

Document task_body(const Task& task) {
  const Event event = event_of(task);
  const bool is_running = task.state == Task::State::running;
  Document body =
      resource("Task", event.origin, task.what,
               {{"TaskState", task_states.at(static_cast<std::size_t>(task.state))},
                {"TaskStatus", name_of(event.severity)},
                {"PercentComplete", is_running ? 0 : 100},
                {"TaskMonitor", uri::monitors / task.id},
                {"StartTime", format_moment(task.began)},
                {"Messages", Document::array({message(event.message_id, event.text, event.arguments,
                                                      event.severity)})}});
  if (!is_running) body["EndTime"] = format_moment(task.ended);
  if (is_running && !task.note.empty()) body["Description"] = task.note;
  return body;
}

Response task_response(const Task& task) {
  if (task.state != Task::State::running) return task.response;
  Response response = json_response(202, task_body(task));
  response.headers["Location"] = uri::monitors / task.id;
  response.headers["Retry-After"] = "1";
  return response;
}

Result<std::unique_ptr<Tasks>> Tasks::open(Ledger& ledger, Events& events) {
  std::unique_ptr<Tasks> self(new Tasks(ledger, events));
  PERDURE_ASSIGN(const auto stored, ledger.read("task"));
  PERDURE_ASSIGN(const auto receipts, load_receipts(ledger));
  for (const auto& [id, text] : stored) {
    Task& task = self->tasks_[id] = task_in(id, text);
    if (task.state != Task::State::running) continue;
    const Refusal cut_off(reason::stopping, "the service stopped before this was done");
    const std::string* const made = find_in(receipts, id);
    end_task(task, made ? response_after_restart(task, *made) : error_response(cut_off), false);
    PERDURE_TRY(ledger.write(entry_of(task)));
  }
  self->watcher_ = std::jthread([tasks = self.get()](std::stop_token stop) { tasks->watch(stop); });
  return self;
}

void Tasks::start(Task task, Duration patience, std::function<Response(const Errand&)> work,
                  const http::Reply& reply) {
  const std::lock_guard lock(mutex_);
  const auto running = [&](bool theirs_only) {
    return std::ranges::count_if(workers_, [&](const Worker& one) {
      return !one.is_done && (!theirs_only || one.task.client == task.client);
    });
  };
  if (running(false) >= most_running || running(true) >= most_running_each) {
    return reply(error_response({reason::overloaded, "too many requests are under way", {"5"}}));
  }
  task.began = real_clock().wall();
  // So that they sort by age.
  task.id = fmt::format("{:x}{}", task.began.time_since_epoch().count(), http::random_token(2));
  Worker& worker =
      workers_.emplace_back(Worker{std::move(task), real_clock().now() + patience, reply});
  if (patience == Duration(0)) promote(worker);
  const auto note = [this, &worker](const std::string& text) {
    const std::lock_guard noting(mutex_);
    worker.task.note = text;
    if (!worker.reply) tasks_[worker.task.id].note = text;
  };
  worker.thread = std::jthread([this, &worker, work = std::move(work),
                                errand = Errand{worker.task.id, worker.cancel.get_token(), note}] {
    finish(worker, work(errand));
  });
}

void Tasks::finish(Worker& worker, Response response) {
  const std::lock_guard lock(mutex_);
  worker.is_done = true;
  if (worker.reply) return std::exchange(worker.reply, nullptr)(std::move(response));
  end_task(worker.task, std::move(response), worker.cancel.stop_requested());
  keep(worker.task);
}

void Tasks::promote(Worker& worker) {
  keep(worker.task);
  std::exchange(worker.reply, nullptr)(task_response(worker.task));
}

void Tasks::keep(const Task& task) {
  std::vector<Ledger::Entry> entries{entry_of(tasks_[task.id] = task)};
  const auto has_ended = [](const auto& one) { return one.second.state != Task::State::running; };
  if (std::cmp_greater(std::ranges::count_if(tasks_, has_ended), most_finished)) {
    auto oldest = std::ranges::find_if(tasks_, has_ended);
    if (oldest->first == task.id) oldest = std::find_if(std::next(oldest), tasks_.end(), has_ended);
    entries.push_back({"task", tasks_.extract(oldest).key(), ""});
  }
  if (const Status stored = ledger_.write(entries); !stored.ok()) warn(stored.error().message);
  events_.publish(event_of(task));
}

void Tasks::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!never_.wait_for(lock, stop, std::chrono::milliseconds(100),
                          [&] { return stop.stop_requested(); })) {
    workers_.remove_if([](const Worker& worker) { return worker.is_done; });
    for (Worker& worker : workers_) {
      if (worker.reply && worker.due <= real_clock().now()) promote(worker);
    }
  }
}

Records<Task> Tasks::all() const {
  const std::lock_guard lock(mutex_);
  return tasks_;
}

std::optional<Task> Tasks::find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const Task* const task = find_in(tasks_, id);
  return task ? std::optional(*task) : std::nullopt;
}

Status Tasks::remove(const std::string& id) {
  std::unique_lock lock(mutex_);
  for (const Worker& worker : workers_) {
    if (worker.task.id != id || worker.is_done) continue;
    std::stop_source cancel = worker.cancel;
    lock.unlock();
    cancel.request_stop();
    return {};
  }
  PERDURE_TRY(ledger_.write({"task", id, ""}));
  tasks_.erase(id);
  return {};
}

}  // namespace perdure::fabric
