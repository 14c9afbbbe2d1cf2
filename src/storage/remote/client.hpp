#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "storage/remote/url.hpp"

namespace perdure::remote {

class Link;
class Session;

/// One process's connections to the pools of a URL, and its lease on each, which a thread renews.
/// Thread-safe. It is of no use in the child of a fork.
class Client {
 public:
  /// Fails unless enough of the pools answer, or if one refuses the secret.
  static Result<std::shared_ptr<Client>> connect(Url url, const net::Secret& secret,
                                                 net::Network& network = net::real_network());
  ~Client();

  const Url& url() const { return url_; }
  /// One for each pool, in the URL's order, and null for those that have failed. If fewer than
  /// `least` are left, it tries them again, and then gives their errors.
  Result<std::vector<std::shared_ptr<Session>>> sessions(std::size_t least);
  /// The same, once the pools that fail quickly have been tried again.
  std::vector<std::shared_ptr<Session>> freshest_sessions();
  /// For a pool that has missed a write. If it could ever be read alone, it is told when it is
  /// back.
  void note_behind(std::size_t pool);
  /// Takes note of whether any pool knows the name. True if none does, and one did before.
  bool has_lost_name(bool is_known);
  /// The error for when fewer than `least` have answered.
  Error shortfall(std::size_t least);
  bool is_forked() const;

 private:
  explicit Client(Url url);

  const Url url_;
  const int process_;
  std::atomic<bool> has_seen_name_ = false;
  std::vector<std::unique_ptr<Link>> links_;
};

}  // namespace perdure::remote
