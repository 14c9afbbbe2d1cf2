#include "base/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <memory>
#include <mutex>
#include <system_error>
#include <vector>

namespace perdure {
namespace {

/// A new thread inherits its creator's mask, which leaves no moment at which it can take a signal.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

/// The kernel narrows this to the job's cpuset, so other jobs' cores stay theirs.
void allow_all_cores(pthread_t thread) {
  cpu_set_t all;
  CPU_ZERO(&all);
  for (int core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &all);
  pthread_setaffinity_np(thread, sizeof all, &all);
}

/// Moves a thread off its creator's core at once; the scheduler may take many milliseconds to.
void move_to_another_core(pthread_t thread) {
  cpu_set_t others;
  CPU_ZERO(&others);
  const int mine = sched_getcpu();
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (core != mine) CPU_SET(core, &others);
  }
  pthread_setaffinity_np(thread, sizeof others, &others);
}

}  // namespace

std::jthread start_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  // The thread waits for its settings: changing those of one that has ended changes the caller's.
  auto settled = std::make_shared<std::mutex>();
  const std::lock_guard setting_up(*settled);
  std::jthread thread([settled, body = std::move(body)] {
    { const std::lock_guard wait(*settled); }
    allow_all_cores(pthread_self());
    body();
  });
  const sched_param priority{};
  pthread_setschedparam(thread.native_handle(), SCHED_BATCH, &priority);
  pthread_setname_np(thread.native_handle(), name);
  move_to_another_core(thread.native_handle());
  return thread;
}

std::size_t usable_cores() {
  static const std::size_t count = [] {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    start_thread("perdure-probe", [&] { sched_getaffinity(0, sizeof cores, &cores); }).join();
    return static_cast<std::size_t>(std::max(1, CPU_COUNT(&cores)));
  }();
  return count;
}

Status parallel_for(std::size_t count, std::size_t threads,
                    const std::function<Status(std::size_t, std::size_t)>& body) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  Status outcome;
  const auto work = [&](std::size_t thread) {
    for (std::size_t index = next++; index < count; index = next++) {
      const Status status = without_exceptions([&] { return body(index, thread); });
      if (status.ok()) continue;
      next = count;
      const std::lock_guard lock(mutex);
      outcome.also(status);
    }
  };
  std::vector<std::jthread> others;
  for (std::size_t thread = 1; thread < std::min(threads, count); ++thread) {
    try {
      others.push_back(start_thread("perdure-read", [&work, thread] { work(thread); }));
    } catch (const std::system_error&) {
      break;  // Fewer threads do the same work.
    }
  }
  work(0);
  others.clear();
  return outcome;
}

}  // namespace perdure
