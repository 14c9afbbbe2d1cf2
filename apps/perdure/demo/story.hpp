#pragma once

#include <cstdint>
#include <string>

#include "verb.hpp"

namespace perdure::cli {

struct DemoOptions {
  std::string launcher;
  std::string solver;
  std::uint32_t ranks = 2;
  bool keep_store = false;
};

/// Runs, kills and resumes the solver, narrating on standard output. `negative` means that the
/// resumed run's result differs. Whatever happens, it leaves no process or shared memory behind.
Result<Exit> tell_story(const DemoOptions& options);

/// The same for a job on a composed system that is preempted, loses a node and a device, and ends
/// on fewer ranks. It changes the working directory.
Result<Exit> tell_full_story(const DemoOptions& options);

}  // namespace perdure::cli
