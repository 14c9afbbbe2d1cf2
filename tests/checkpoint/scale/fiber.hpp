#pragma once

#include <functional>
#include <memory>

#include "support/sanitized.hpp"

namespace perdure {

/// A function with a stack of its own, which runs only while another waits in `resume`. Sanitizers
/// don't follow a change of stack, so under them it is a thread.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  /// It must have ended.
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  /// Runs it until it yields or ends. Does nothing once it has ended.
  void resume();
  /// For the body.
  void yield();
  bool has_ended() const { return has_ended_; }

 private:
  struct Context;

  std::function<void()> body_;
  bool has_ended_ = false;
  std::unique_ptr<Context> context_;
};

}  // namespace perdure
