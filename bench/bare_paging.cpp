#include "bare_paging.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <thread>

#include "base/clock.hpp"
#include "memory/far/mapping.hpp"
#include "raw_rates.hpp"

namespace perdure::bench {
namespace {

constexpr int only_user_faults = 1;

/// Closing the descriptor, as it does on an error too, lets the faulting thread go on.
void answer_faults(Descriptor faults, std::uint64_t count, std::uint64_t& answered) {
  const Bytes page(far::system_page_size(), std::byte{1});
  for (uffd_msg message{}; answered < count; ++answered) {
    if (::read(faults.get(), &message, sizeof message) <= 0) return;
    uffdio_copy copy{message.arg.pagefault.address, reinterpret_cast<std::uintptr_t>(page.data()),
                     page.size(), 0, 0};
    if (::ioctl(faults.get(), UFFDIO_COPY, &copy) != 0) return;
  }
}

bool send_whole(const Descriptor& socket, ByteView bytes) {
  return ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

bool receive_whole(const Descriptor& socket, MutableBytes into) {
  return ::recv(socket.get(), into.data(), into.size(), MSG_WAITALL) == std::ssize(into);
}

}  // namespace

Result<double> bare_fault_time(std::uint64_t count) {
  const std::uint64_t page = far::system_page_size();
  PERDURE_ASSIGN(const far::Mapping memory, far::Mapping::for_pages(count * page, page));
  Descriptor faults(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | only_user_faults)));
  uffdio_api api{UFFD_API, 0, 0};
  uffdio_register area{{reinterpret_cast<std::uintptr_t>(memory.data()), memory.size()},
                       UFFDIO_REGISTER_MODE_MISSING,
                       0};
  if (!faults.valid() || ::ioctl(faults.get(), UFFDIO_API, &api) != 0 ||
      ::ioctl(faults.get(), UFFDIO_REGISTER, &area) != 0) {
    return system_failure("open", "a userfaultfd", errno);
  }
  std::uint64_t answered = 0;
  std::jthread handler(answer_faults, std::move(faults), count, std::ref(answered));
  const Instant start = real_clock().now();
  for (std::uint64_t index = 0; index < count; ++index) {
    [[maybe_unused]] const std::byte first =
        *static_cast<volatile std::byte*>(memory.data() + index * page);
  }
  const double seconds = to_seconds(real_clock().now() - start);
  handler.join();
  if (answered != count) return Error{ErrorKind::io, "a bare fault could not be answered"};
  return seconds / static_cast<double>(count);
}

Result<double> bare_round_trip_time(std::uint64_t count) {
  PERDURE_ASSIGN(auto ends, connect_on_loopback());
  for (const int end : {ends.first.get(), ends.second.get()}) {
    const int on = 1;
    ::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  std::array<std::byte, 32> request{};
  Bytes answer(far::system_page_size());
  const pid_t peer = ::fork();
  if (peer < 0) return system_failure("start", "a process to answer", errno);
  const Descriptor own = std::move(peer == 0 ? ends.first : ends.second);
  ends = {};
  if (peer == 0) {
    while (receive_whole(own, request) && send_whole(own, answer)) {
    }
    ::_exit(0);
  }
  const auto round_trip = [&] { return send_whole(own, request) && receive_whole(own, answer); };
  bool is_sound = round_trip();
  const Instant start = real_clock().now();
  for (std::uint64_t index = 0; index < count && is_sound; ++index) is_sound = round_trip();
  const double seconds = to_seconds(real_clock().now() - start);
  ::shutdown(own.get(), SHUT_RDWR);
  ::waitpid(peer, nullptr, 0);
  if (!is_sound) return Error{ErrorKind::io, "a bare round trip failed"};
  return seconds / static_cast<double>(count);
}

}  // namespace perdure::bench
