#include "raw_rates.hpp"

#include <isa-l/erasure_code.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <thread>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"
#include "base/units.hpp"
#include "storage/format/chunk.hpp"

namespace perdure::bench {
namespace {

using Buffer = std::vector<unsigned char>;

constexpr std::size_t isal_table_bytes = 32;

void send_and_close(Descriptor socket, const Buffer& data) {
  for (std::size_t sent = 0; sent < data.size();) {
    const std::size_t size = std::min<std::size_t>(data.size() - sent, default_chunk_size);
    const ssize_t count = ::send(socket.get(), data.data() + sent, size, MSG_NOSIGNAL);
    if (count < 0) return;
    sent += static_cast<std::size_t>(count);
  }
}

}  // namespace

Result<std::pair<Descriptor, Descriptor>> connect_on_loopback() {
  sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const address = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof place;
  const Descriptor listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  Descriptor caller(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (::bind(listener.get(), address, size) != 0 || ::listen(listener.get(), 1) != 0 ||
      ::getsockname(listener.get(), address, &size) != 0 ||
      ::connect(caller.get(), address, size) != 0) {
    return system_failure("connect to", "127.0.0.1", errno);
  }
  Descriptor callee(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!callee.valid()) return system_failure("accept on", "127.0.0.1", errno);
  return std::pair(std::move(caller), std::move(callee));
}

Result<double> loopback_rate(std::uint64_t bytes) {
  const Buffer data(bytes, 1);
  Buffer chunk(default_chunk_size);
  std::jthread sender;
  PERDURE_ASSIGN(auto ends, connect_on_loopback());
  const Instant start = real_clock().now();
  sender = std::jthread(send_and_close, std::move(ends.first), std::cref(data));
  for (std::uint64_t received = 0; received < bytes;) {
    const ssize_t count = ::recv(ends.second.get(), chunk.data(), chunk.size(), 0);
    if (count <= 0) return system_failure("receive from", "127.0.0.1", count == 0 ? EPIPE : errno);
    received += static_cast<std::uint64_t>(count);
  }
  return static_cast<double>(bytes) / to_seconds(real_clock().now() - start);
}

double isal_rate(Scheme scheme, std::uint64_t bytes) {
  const std::size_t data = scheme.data;
  const std::size_t parity = scheme.parity;
  const auto k = static_cast<int>(data);
  const auto m = static_cast<int>(parity);
  Buffer matrix((data + parity) * data);
  Buffer tables(isal_table_bytes * data * parity);
  gf_gen_cauchy1_matrix(matrix.data(), k + m, k);
  ec_init_tables(k, m, &matrix[data * data], tables.data());

  const std::size_t length = bytes / data;
  std::vector<Buffer> pieces(data + parity, Buffer(length, 1));
  std::vector<unsigned char*> at(pieces.size());
  const Instant start = real_clock().now();
  for (std::size_t done = 0; done < length; done += default_chunk_size) {
    std::ranges::transform(pieces, at.begin(), [&](Buffer& piece) { return &piece[done]; });
    const auto step = static_cast<int>(std::min<std::size_t>(length - done, default_chunk_size));
    ec_encode_data(step, k, m, tables.data(), at.data(), &at[data]);
  }
  return static_cast<double>(length * data) / to_seconds(real_clock().now() - start);
}

}  // namespace perdure::bench
