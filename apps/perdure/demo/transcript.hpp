#pragma once

// Commands that the demo runs as a user would, showing each and what it prints.

#include <deque>

#include "demo/rank_memory.hpp"
#include "system/child_process.hpp"

namespace perdure::cli {

class ShownCommand {
 public:
  /// Shows it by its programs' names alone. The ranks that it starts are noted in `memory`.
  static Result<ShownCommand> start(const std::vector<std::string>& command,
                                    std::vector<std::string> environment, RankMemory& memory);

  /// Goes on to the next line that starts so, and gives the rest of it.
  Result<std::string> await_line(std::string_view start);
  Result<int> await_end();
  /// Also fails for any other status.
  Status finish(int status = 0);
  pid_t pid() const { return process_.pid(); }

 private:
  ShownCommand(ChildProcess process, RankMemory& memory)
      : process_(std::move(process)), memory_(memory) {}
  /// Nothing once it has ended.
  Result<std::optional<std::string>> next_line();
  Error failure(std::string_view how) const;

  ChildProcess process_;
  RankMemory& memory_;
  std::deque<std::string> unread_;
  std::deque<std::string> last_lines_;
  bool is_in_banner_ = false;
};

}  // namespace perdure::cli
