#include "storage/remote/mapping.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>

#include "base/host.hpp"

namespace perdure::remote {
namespace {

constexpr std::string_view socket_prefix = "perdure-map-";

/// An abstract one, which only processes in this network namespace reach.
struct LocalAddress {
  explicit LocalAddress(const std::string& name) {
    const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  }

  sockaddr_un address{AF_UNIX};
  socklen_t size = 0;
};

/// A datagram that carries two descriptors.
struct Parcel {
  Parcel() = default;
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;

  /// Anyone on the host can see a socket's name, and send to it. Only the pool knows this.
  std::uint64_t password = 0;
  iovec part{&password, sizeof password};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  msghdr message{nullptr, 0, &part, 1, control.data(), control.size(), 0};
};

Result<std::array<Descriptor, 2>> receive_descriptors(int socket, std::uint64_t password) {
  for (;;) {
    Parcel parcel;
    if (::recvmsg(socket, &parcel.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) {
      return system_failure("receive", "a pool's memory", errno);
    }
    std::array<int, 2> numbers{-1, -1};
    const cmsghdr* const rights = CMSG_FIRSTHDR(&parcel.message);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      std::memcpy(numbers.data(), CMSG_DATA(rights),
                  std::min(sizeof numbers, rights->cmsg_len - CMSG_LEN(0)));
    }
    std::array<Descriptor, 2> received{Descriptor(numbers[0]), Descriptor(numbers[1])};
    if (parcel.password == password && received[1].valid()) return received;
  }
}

}  // namespace

Status send_descriptors(const std::string& socket_name, std::uint64_t password, int memory,
                        int tether) {
  if (!socket_name.starts_with(socket_prefix)) {
    return Error{ErrorKind::invalid_argument, "that is not a client's socket"};
  }
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  LocalAddress to(socket_name);
  Parcel parcel;
  parcel.password = password;
  parcel.message.msg_name = &to.address;
  parcel.message.msg_namelen = to.size;
  const std::array<int, 2> numbers{memory, tether};
  cmsghdr* const rights = CMSG_FIRSTHDR(&parcel.message);
  rights->cmsg_len = CMSG_LEN(sizeof numbers);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), numbers.data(), sizeof numbers);
  if (::sendmsg(socket.get(), &parcel.message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return {};
  return system_failure("pass", "its memory", errno);
}

Result<std::shared_ptr<Mapping>> Mapping::make(Session& session, std::uint64_t handle,
                                               bool is_writable) {
  const std::string name = fmt::format("{}{:016x}", socket_prefix, random_id());
  const std::uint64_t password = random_id();
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const LocalAddress own(name);
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&own.address), own.size) != 0) {
    return system_failure("bind", name, errno);
  }
  Encoder out;
  out.text(name);
  out.fixed64(password);
  PERDURE_ASSIGN(const Message reply, session.call({Op::map, handle, 0, 0, out.bytes()}));
  PERDURE_ASSIGN(auto descriptors, receive_descriptors(socket.get(), password));

  Decoder in(reply.fields);
  const Extent whole{reply.header.offset, reply.header.size};
  ExtentChain chain;
  for (std::size_t left = in.count(2); left > 0; --left) {
    const Extent extent{in.number(whole.size), in.number(whole.size)};
    in.require(extent.end() <= whole.size);
    chain.append(extent);
  }
  PERDURE_TRY(check_decoded(in));
  void* const start = ::mmap(nullptr, whole.size, PROT_READ | (is_writable ? PROT_WRITE : 0),
                             MAP_SHARED, descriptors[0].get(), static_cast<off_t>(whole.offset));
  if (start == MAP_FAILED) return system_failure("map", "a pool's memory", errno);
  ::madvise(start, whole.size, MADV_DONTFORK);
  ::madvise(start, whole.size, MADV_DONTDUMP);
  return std::make_shared<Mapping>(MutableBytes(static_cast<std::byte*>(start), whole.size),
                                   std::move(chain), std::move(descriptors[1]));
}

Mapping::Mapping(MutableBytes mapped, ExtentChain chain, Descriptor tether)
    : mapped_(mapped), chain_(std::move(chain)), tether_(std::move(tether)), process_(::getpid()) {}

Mapping::~Mapping() {
  if (::getpid() != process_) return;
  ::munmap(mapped_.data(), mapped_.size());
  ::shutdown(tether_.get(), SHUT_RDWR);  // A child may have a copy of the descriptor.
}

template <class Copy>
bool Mapping::access(std::uint64_t offset, std::uint64_t size, const Copy& copy) const {
  if (offset > chain_.size() || size > chain_.size() - offset) return false;
  for (std::uint64_t done = 0; done < size;) {
    const Extent extent = chain_.locate(offset + done, size - done);
    copy(mapped_.data() + extent.offset, done, extent.size);
    done += extent.size;
  }
#ifndef __SANITIZE_THREAD__  // Which has no fences.
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  pollfd tether{tether_.get(), POLLIN, 0};
  return ::poll(&tether, 1, 0) == 0;
}

bool Mapping::read(std::uint64_t offset, MutableBytes into) const {
  const auto copy = [&](const std::byte* at, std::size_t done, std::size_t size) {
    std::memcpy(into.data() + done, at, size);
  };
  if (access(offset, into.size(), copy)) return true;
  std::memset(into.data(), 0, into.size());  // It may have been lent to another by then.
  return false;
}

bool Mapping::write(std::uint64_t offset, ByteView bytes) const {
  return access(offset, bytes.size(), [&](std::byte* at, std::size_t done, std::size_t size) {
    std::memcpy(at, bytes.data() + done, size);
  });
}

}  // namespace perdure::remote
