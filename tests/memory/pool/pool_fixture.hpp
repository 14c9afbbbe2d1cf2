#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include "memory/pool/server.hpp"
#include "storage/remote/memory.hpp"
#include "storage/remote/objects.hpp"
#include "support/faulty_network.hpp"
#include "support/same_bytes.hpp"
#include "support/sandbox.hpp"

namespace perdure::pool {

using remote::Client;
using ::testing::HasSubstr;

template <class T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

/// Only a hang comes near the limit.
template <class Condition>
bool eventually(const Condition& holds) {
  for (int tries = 0; tries < 60'000; ++tries) {
    if (holds()) return true;
    real_clock().sleep(std::chrono::milliseconds(2));
  }
  return false;
}

/// Real pools in this process, on a network that can be made to fail.
class PoolTest : public ::testing::Test {
 protected:
  static constexpr std::uint64_t page = 4 * kib;

  ServerOptions options_for(std::uint64_t size) const {
    // On an address of its own, no outgoing connection takes its port before a restart.
    const int process = ::getpid();
    return {fmt::format("127.{}.{}.{}", 1 + process % 250, process / 250 % 250, 1 + servers.size()),
            {secret},
            {},
            size};
  }

  void start(const ServerOptions& options) {
    servers.push_back(must(start_server(options, network)));
    addresses.push_back(servers.back()->address());
  }
  void start(std::size_t count, std::uint64_t size = 4 * mib) {
    while (count-- > 0) start(options_for(size));
  }
  void restart(std::size_t index, std::uint64_t size = 4 * mib) {
    servers[index].reset();
    servers[index] = must(start_server({addresses[index], {secret}, {}, size}, network));
  }

  /// Of the first `count` pools. No test waits out the timeout, which a busy machine mustn't reach.
  remote::Url url_of(std::size_t count, const std::string& rest = "test") const {
    std::string text = "pool://";
    for (std::size_t index = 0; index < count; ++index)
      text += (index ? "," : "") + addresses[index];
    remote::Url url = must(remote::Url::parse(text + "/" + rest));
    url.timeout = std::chrono::minutes(2);
    return url;
  }

  std::shared_ptr<Client> connect(const remote::Url& url, net::Network* through = nullptr) {
    auto client = must(Client::connect(url, secret, through != nullptr ? *through : network));
    if (const Status made = remote::create_name(client); !made.ok()) {
      throw std::runtime_error(made.error().message);
    }
    return client;
  }
  std::shared_ptr<Client> connect(std::size_t count, const std::string& rest = "test") {
    return connect(url_of(count, rest));
  }

  remote::PoolContact contact(std::size_t index) {
    return {addresses[index], secret, std::chrono::minutes(2), &network};
  }
  std::uint64_t used(std::size_t index) const { return servers[index]->status().used_bytes; }

  static Result<Bytes> get(const std::shared_ptr<Client>& client, const std::string& key) {
    PERDURE_ASSIGN(const auto object, remote::open_object(client, key));
    Bytes bytes(object->size());
    PERDURE_TRY(object->read(0, bytes));
    return bytes;
  }
  /// The object, or the error's message.
  static std::string text(const std::shared_ptr<Client>& client, const std::string& key) {
    const Result<Bytes> bytes = get(client, key);
    return bytes.ok() ? std::string(text_of(*bytes)) : bytes.error().message;
  }
  static Bytes read_all(remote::Memory& memory, std::uint64_t size) {
    Bytes bytes(size, std::byte{1});
    EXPECT_OK(memory.read(0, bytes));
    return bytes;
  }

  Sandbox sandbox;
  const net::Secret secret = must(remote::secret_of("a secret"));
  FaultyNetwork network;
  std::vector<std::unique_ptr<Server>> servers;
  std::vector<std::string> addresses;
};

}  // namespace perdure::pool
