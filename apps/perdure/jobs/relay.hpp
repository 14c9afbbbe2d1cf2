#pragma once

#include <cstdint>
#include <memory>
#include <thread>

#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace perdure::cli {

/// A pipe whose contents a thread copies to one of this process's streams.
class Relay {
 public:
  static Result<std::unique_ptr<Relay>> to(int stream);

  /// The end for others to write to.
  int entrance() const { return entrance_.get(); }
  std::uint64_t inode() const;

 private:
  Relay(Descriptor entrance, Descriptor exit, int stream);

  Descriptor entrance_;
  std::jthread thread_;  ///< Asked to stop, it first copies what is there.
};

}  // namespace perdure::cli
