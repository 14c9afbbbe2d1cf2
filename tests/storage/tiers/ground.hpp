#pragma once

#include <memory>
#include <optional>
#include <string>

#include "support/sandbox.hpp"
#include "support/simulated_file_system.hpp"

namespace perdure {

/// An empty directory, on a simulated file system with those traits or else on the real one.
class Ground {
 public:
  using Traits = std::optional<SimulatedFileSystem::Traits>;

  explicit Ground(Traits traits) {
    if (traits) {
      simulated_.emplace(*traits);
    } else {
      real_.emplace();
    }
  }

  FileSystem& files() { return simulated_ ? *simulated_ : real_file_system(); }
  std::string path(const std::string& name) const {
    return (real_ ? real_->disk() : "") + '/' + name;
  }

 private:
  std::optional<SimulatedFileSystem> simulated_;
  std::optional<Sandbox> real_;
};

}  // namespace perdure
