#pragma once

// The job that the cases about suspending start. It reads its script from the file `steps`.

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perdure::bench {

inline constexpr std::string_view stepping_flag = "--stepping-job";

struct Steps {
  std::uint64_t bytes = 0;
  std::uint64_t percent = 100;  ///< Of them that a step changes.
  std::uint64_t step_us = 0;    ///< The least that a step takes.
  std::uint64_t last = 0;       ///< The step to finish at.
  std::uint64_t hangs_at = 0;   ///< 0: never.
  std::uint64_t read_cap = 0;   ///< In bytes a second; 0 for none.
  bool saves_at_the_end = false;
};

Status write_steps(const std::string& folder, const Steps& steps);

/// What a job that nothing disturbs prints last.
std::string expected_result(const Steps& steps);

/// It prints "started N" once it has its state, and "step N" after each step.
int run_stepping_job();

}  // namespace perdure::bench
