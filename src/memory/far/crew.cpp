#include "memory/far/crew.hpp"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>

#include "base/threads.hpp"

namespace perdure::far {
namespace {

constexpr std::size_t largest_crew = 16;

}  // namespace

Status Crew::start(int descriptor, std::function<void()> work) {
  work_ = std::move(work);
  events_ = Descriptor(::epoll_create1(EPOLL_CLOEXEC));
  if (!events_.valid()) return system_failure("open", "an epoll descriptor", errno);
  nudges_ = Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!nudges_.valid()) return system_failure("open", "an eventfd", errno);
  for (const int source : {descriptor, nudges_.get()}) {
    // With levels, or with a read in each thread, every event would wake several.
    epoll_event event{.events = EPOLLIN | EPOLLET};
    if (::epoll_ctl(events_.get(), EPOLL_CTL_ADD, source, &event) != 0) {
      return system_failure("watch", "a userfaultfd", errno);
    }
  }
  return without_exceptions([&]() -> Status {
    hire();
    return {};
  });
}

void Crew::nudge() const { ::eventfd_write(nudges_.get(), 1); }

void Crew::hire() {
  const std::lock_guard lock(mutex_);
  if (is_stopping_ || threads_.size() == largest_crew) return;
  threads_.reserve(largest_crew);
  threads_.push_back(start_thread("perdure-far", [this] { serve(); }));
  ++asleep_;
}

void Crew::serve() {
  // The program is waiting, so unlike Perdure's other threads these should run as they wake.
  const sched_param priority{};
  pthread_setschedparam(pthread_self(), SCHED_OTHER, &priority);
  while (!is_stopping_) {
    std::array<epoll_event, 2> events;
    if (::epoll_wait(events_.get(), events.data(), events.size(), -1) <= 0) continue;
    if (--asleep_ <= 0) {
      try {
        hire();
      } catch (const std::exception&) {
        // Fewer threads do the same work.
      }
    }
    work_();
    ++asleep_;
  }
  nudge();
}

void Crew::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  if (!threads_.empty()) nudge();
  for (std::jthread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

}  // namespace perdure::far
