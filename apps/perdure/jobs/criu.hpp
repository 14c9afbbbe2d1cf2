#pragma once

// The command lines of CRIU, which is run as a program.

#include <sys/types.h>

#include <array>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perdure::cli {

class Criu {
 public:
  /// Fails, and says what to do, if it is missing, too old or not allowed to work.
  static Result<Criu> find();

  /// Without `goes_on`, the processes end once they are dumped.
  std::vector<std::string> dump(pid_t root, const std::string& images, bool goes_on) const;
  /// CRIU's own output and errors take the place of the pipes that the processes had for those.
  std::vector<std::string> restore(const std::string& images,
                                   const std::array<std::uint64_t, 2>& old_pipes) const;

  static Result<pid_t> restored_root(const std::string& images);
  /// After a failure: what its log gives as the cause.
  static std::string complaint(const std::string& images);
  /// Whether a file in the folder of images is only about the run of CRIU.
  static bool is_byproduct(std::string_view name);

 private:
  Criu(std::string program, bool is_privileged)
      : program_(std::move(program)), is_privileged_(is_privileged) {}
  std::vector<std::string> command(const char* verb, const std::string& images) const;

  std::string program_;
  bool is_privileged_;
};

}  // namespace perdure::cli
