#pragma once

#include <memory>
#include <vector>

#include "storage/remote/url.hpp"

namespace perdure::remote {

class Link;

/// One process's connections to the pools of a URL, and its lease on each, which a thread renews.
/// Thread-safe. It is of no use in the child of a fork.
class Client {
 public:
  /// Fails unless enough of the pools answer, or if one refuses the secret.
  static Result<std::shared_ptr<Client>> connect(Url url, const net::Secret& secret,
                                                 net::Network& network = net::real_network());
  ~Client();

  const Url& url() const { return url_; }
  /// In the URL's order.
  const std::vector<std::unique_ptr<Link>>& links() const { return links_; }

 private:
  explicit Client(Url url);

  const Url url_;
  std::vector<std::unique_ptr<Link>> links_;
};

}  // namespace perdure::remote
