#include "fiber.hpp"

#include <sys/mman.h>
#include <ucontext.h>

#include <new>
#include <semaphore>
#include <thread>
#include <vector>

namespace perdure {

#ifdef PERDURE_SANITIZED

struct Fiber::Context {
  std::binary_semaphore inside{0};
  std::binary_semaphore outside{0};
  std::jthread thread;
};

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), context_(std::make_unique<Context>()) {
  context_->thread = std::jthread([this, &context = *context_] {
    context.inside.acquire();
    body_();
    has_ended_ = true;
    context.outside.release();
  });
}

Fiber::~Fiber() = default;

void Fiber::resume() {
  if (has_ended_) return;
  context_->inside.release();
  context_->outside.acquire();
}

void Fiber::yield() {
  context_->outside.release();
  context_->inside.acquire();
}

#else

namespace {

constexpr std::size_t fiber_stack_size = 512 * std::size_t{1024};

std::vector<void*> idle_stacks;
Fiber* resumed = nullptr;

/// With no guard page, since tens of thousands of those would be too many mappings.
void* take_stack() {
  if (!idle_stacks.empty()) {
    void* stack = idle_stacks.back();
    idle_stacks.pop_back();
    return stack;
  }
  void* stack = ::mmap(nullptr, fiber_stack_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (stack == MAP_FAILED) throw std::bad_alloc();
  ::madvise(stack, fiber_stack_size, MADV_NOHUGEPAGE);
  return stack;
}

}  // namespace

struct Fiber::Context {
  static void enter() {
    Fiber& fiber = *resumed;
    fiber.body_();
    fiber.has_ended_ = true;
  }

  void* stack = take_stack();
  ucontext_t inside{};
  ucontext_t outside{};
};

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)), context_(std::make_unique<Context>()) {
  ::getcontext(&context_->inside);
  context_->inside.uc_stack.ss_sp = context_->stack;
  context_->inside.uc_stack.ss_size = fiber_stack_size;
  context_->inside.uc_link = &context_->outside;
  ::makecontext(&context_->inside, Context::enter, 0);
}

Fiber::~Fiber() { idle_stacks.push_back(context_->stack); }

void Fiber::resume() {
  if (has_ended_) return;
  resumed = this;
  ::swapcontext(&context_->outside, &context_->inside);
}

void Fiber::yield() { ::swapcontext(&context_->inside, &context_->outside); }

#endif

}  // namespace perdure
