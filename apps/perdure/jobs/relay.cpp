#include "jobs/relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

namespace perdure::cli {
namespace {

void copy_until_stopped(const std::stop_token& stop, int from, int to) {
  constexpr int look_every_ms = 20;
  std::array<char, 1 << 16> buffer{};
  // One read empties the pipe.
  for (bool is_last = false; !is_last;) {
    is_last = stop.stop_requested();
    pollfd readable{from, POLLIN, 0};
    if (::poll(&readable, 1, is_last ? 0 : look_every_ms) <= 0) continue;
    const ssize_t count = ::read(from, buffer.data(), buffer.size());
    for (ssize_t done = 0, written = 1; done < count && written > 0; done += written) {
      written = ::write(to, buffer.data() + done, static_cast<std::size_t>(count - done));
    }
  }
}

}  // namespace

Relay::Relay(Descriptor entrance, Descriptor exit, int stream)
    : entrance_(std::move(entrance)),
      thread_([exit = std::move(exit), stream](const std::stop_token& stop) {
        copy_until_stopped(stop, exit.get(), stream);
      }) {}

Result<std::unique_ptr<Relay>> Relay::to(int stream) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("make", "a pipe", errno);
  return std::unique_ptr<Relay>(new Relay(Descriptor(ends[1]), Descriptor(ends[0]), stream));
}

std::uint64_t Relay::inode() const {
  struct stat facts {};
  ::fstat(entrance_.get(), &facts);
  return facts.st_ino;
}

}  // namespace perdure::cli
