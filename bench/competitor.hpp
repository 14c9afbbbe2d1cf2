#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "base/result.hpp"
#include "base/settings.hpp"

namespace perdure {
class Store;
}

namespace perdure::bench {

/// Takes most of the persistent tier's cap for as long as it lives. It goes round the speed meter,
/// so the job doesn't count it as a writer and can only notice that its own writes are slower.
class Competitor {
 public:
  static Result<std::unique_ptr<Competitor>> start(const Settings& settings);
  ~Competitor();

  /// Fails if any of its writes did.
  Status stop();

 private:
  static constexpr std::size_t writers = 2;

  explicit Competitor(std::unique_ptr<Store> store);
  Status write_until_stopped();

  std::unique_ptr<Store> store_;
  std::atomic<bool> stopping_ = false;
  std::vector<Status> outcomes_;
  std::vector<std::jthread> threads_;
};

}  // namespace perdure::bench
