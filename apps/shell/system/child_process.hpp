#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/result.hpp"
#include "base/spawn.hpp"

namespace perdure::cli {

/// A program whose output and errors are read line by line. It gets no input. Destroying one that
/// still runs kills it, though not its children.
class ChildProcess {
 public:
  /// `command` starts with the program's path; `environment` has "NAME=value" entries.
  static Result<ChildProcess> start(std::vector<std::string> command,
                                    std::vector<std::string> environment);
  ChildProcess(ChildProcess&& other) noexcept;
  ChildProcess& operator=(ChildProcess&&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  /// The whole lines that have arrived, after waiting up to `patience` for any output.
  std::vector<std::string> read_lines(Duration patience);
  /// Once it has ended and its output has been read: its status, or 128 + the fatal signal.
  std::optional<int> outcome() const { return outcome_; }

 private:
  ChildProcess(pid_t pid, Descriptor output) : pid_(pid), output_(std::move(output)) {}
  bool read_some(Duration patience);

  pid_t pid_;  ///< 0 once it has been reaped.
  Descriptor output_;
  std::string unread_;
  std::optional<int> outcome_;
};

struct ProgramOutput {
  int status = 0;
  std::vector<std::string> lines;
};

/// Asks a program something, in this process's environment with `variables` added.
Result<ProgramOutput> run_to_end(const std::vector<std::string>& command,
                                 std::vector<std::string> variables = {},
                                 Duration patience = std::chrono::seconds(30));

}  // namespace perdure::cli
