// usage: net_peer tcp|ucx
//
// Listens on loopback with a secret of zeros, prints its address, and sends each caller large
// messages without end. It exits when its input ends.

#include <cstdio>

#include "base/setting_peers.hpp"
#include "net/network.hpp"

int main(int argc, char** argv) {
  using namespace perdure;
  if (argc != 2) return 2;
  const Bytes message(64 * mib);
  const net::Options options{.transport = parse_transport(argv[1]).value_or(Transport::tcp)};
  const auto listener = net::real_network().listen("127.0.0.1", options, [&](net::Channel& caller) {
    while (caller.send({}, message).ok()) {
    }
  });
  fmt::print("{}\n", listener.ok() ? (*listener)->address() : listener.error().message);
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
}
