#include "memory/far/pools.hpp"

#include <map>
#include <mutex>

#include "memory/far/per_process.hpp"

namespace perdure::far {
namespace {

struct SharedClients {
  std::mutex mutex;
  std::map<std::pair<std::string, net::Secret>, std::weak_ptr<remote::Client>> by_url;
};

Result<std::shared_ptr<remote::Client>> shared_client(const remote::Url& url) {
  PERDURE_ASSIGN(const net::Secret secret, remote::secret_of());
  auto& clients = per_process<SharedClients>();
  const std::lock_guard lock(clients.mutex);
  std::erase_if(clients.by_url, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<remote::Client>& known = clients.by_url[{url.text(), secret}];
  if (auto client = known.lock()) return client;
  PERDURE_ASSIGN(auto client, remote::Client::connect(url, secret));
  known = client;
  return client;
}

}  // namespace

Result<std::unique_ptr<remote::Memory>> borrow_from(std::string_view url, std::uint64_t size,
                                                    std::uint64_t unit) {
  PERDURE_ASSIGN(const remote::Url parsed, remote::url_or_default(url));
  PERDURE_ASSIGN(auto client, shared_client(parsed));
  return remote::borrow(std::move(client), size, unit);
}

}  // namespace perdure::far
