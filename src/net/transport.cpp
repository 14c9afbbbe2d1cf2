#include "net/transport.hpp"

#include <algorithm>
#include <atomic>

#include "base/file_system.hpp"
#include "base/log.hpp"
#include "base/text_file.hpp"
#include "net/bulk_stream.hpp"

namespace perdure::net {
namespace {

/// A link takes many descriptors and much pinned memory. Unless UCX is insisted on, further
/// connections stay on TCP.
constexpr int most_optional_links = 32;
constexpr std::uint64_t most_report_bytes = 64 * kib;

std::atomic<int> open_links = 0;
std::atomic<bool> ucx_has_failed = false;

/// How one end's step went: the first byte of a message, before an invitation or a cause.
enum class Report : std::uint8_t { ready, declined, failed };

struct Reports {
  Status both;       ///< `busy` if an end declines.
  Bytes invitation;  ///< The peer's.
};

/// Fails only if the connection does.
Result<Reports> swap_reports(Channel& channel, const Status& own, ByteView invitation,
                             Duration wait) {
  Report report = Report::ready;
  if (!own.ok()) report = own.is(ErrorKind::busy) ? Report::declined : Report::failed;
  const MutableBytes report_byte = std::as_writable_bytes(std::span(&report, 1));
  PERDURE_TRY(channel.send(report_byte, own.ok() ? invitation : bytes_of(own.error().message)));
  PERDURE_ASSIGN(const std::uint64_t size, channel.next_message(most_report_bytes, wait));
  PERDURE_TRY(channel.read(report_byte));
  Bytes rest(size - 1);
  PERDURE_TRY(channel.read(rest));
  if (!own.ok() || report == Report::ready) return Reports{own, std::move(rest)};
  const ErrorKind kind = report == Report::declined ? ErrorKind::busy : ErrorKind::io;
  return Reports{make_error(kind, "at its end, {}", text_of(rest))};
}

Result<std::string> interface_of(const Socket& socket) {
  PERDURE_ASSIGN(const Endpoint local, local_endpoint(socket.descriptor()));
  PERDURE_ASSIGN(const std::vector<Interface> interfaces, list_interfaces());
  for (const Interface& one : interfaces) {
    const bool both_loopback = one.address.is_loopback() && local.host.is_loopback();
    if (both_loopback || one.address == local.host) return one.name;
  }
  return make_error(ErrorKind::io, "no interface has the address {}", local.host.text());
}

Result<std::shared_ptr<BulkLink>> open_counted_link(const Socket& socket, Route route,
                                                    bool is_optional) {
  const std::shared_ptr<void> counted(nullptr, [](void*) { --open_links; });
  const bool is_too_many = ++open_links > most_optional_links;
  if (is_optional && (is_too_many || ucx_has_failed)) return Error{ErrorKind::busy, "declined"};
  std::string interface;
  if (route == Route::ucx_over_tcp) {
    PERDURE_ASSIGN(interface, interface_of(socket));
  }
  PERDURE_ASSIGN(std::shared_ptr<BulkLink> link, open_ucx_link(interface));
  return std::shared_ptr<BulkLink>(link.get(), [link, counted](BulkLink*) {});
}

/// Two adapters may be on different fabrics, or unable to pin memory. Only a transfer shows that.
Status try_link(BulkLink& link, ByteView invitation, const Socket& socket, const Meeting& meeting) {
  PERDURE_TRY(link.join(invitation));
  Bytes sample(least_bulk_bytes);
  // The peer, if it has given up already, waits for the report no longer than its patience.
  const BulkLink::Pause pause = watch_transfer(socket, meeting.patience / 2);
  PERDURE_TRY(meeting.is_caller ? link.send(sample, pause) : link.receive(sample, pause));
  return meeting.is_caller ? link.receive(sample, pause) : link.send(sample, pause);
}

}  // namespace

Result<Offer> make_offer(Transport transport, const IpAddress& address) {
  if (transport == Transport::ucx) {
    if (const Status loaded = load_ucx_plugin(); !loaded.ok()) {
      return loaded.error().within("transport is ucx");
    }
  }
  return Offer{transport, transport != Transport::tcp && !address.is_loopback() &&
                              has_rdma_device() && load_ucx_plugin().ok()};
}

Result<Route> choose_route(Offer own, Offer theirs) {
  const auto either = [&](Transport one) {
    return own.transport == one || theirs.transport == one;
  };
  if (either(Transport::tcp) && either(Transport::ucx)) {
    return Error{ErrorKind::io, "one end has transport = tcp and the other ucx; set them alike"};
  }
  if (either(Transport::tcp)) return Route::tcp;
  if (own.has_rdma && theirs.has_rdma) return Route::ucx_over_rdma;
  return either(Transport::ucx) ? Route::ucx_over_tcp : Route::tcp;
}

Result<std::shared_ptr<Stream>> choose_stream(const std::shared_ptr<Socket>& socket,
                                              const Meeting& meeting) {
  PERDURE_ASSIGN(const Route route, choose_route(meeting.own, meeting.theirs));
  if (route == Route::tcp) return socket;
  const bool is_optional =
      meeting.own.transport != Transport::ucx && meeting.theirs.transport != Transport::ucx;
  const auto channel = make_channel(socket, meeting.peer, meeting.patience);

  const auto link = open_counted_link(*socket, route, is_optional);
  const ByteView invitation = link.ok() ? (*link)->invitation() : ByteView();
  PERDURE_ASSIGN(Reports reports,
                 swap_reports(*channel, status_of(link), invitation, meeting.patience));
  if (reports.both.ok()) {
    const Status tried = try_link(**link, reports.invitation, *socket, meeting);
    PERDURE_ASSIGN(reports, swap_reports(*channel, tried, {}, meeting.patience));
  }
  const Status& both = reports.both;
  if (both.ok()) return make_bulk_stream(socket, *link, meeting.patience);
  if (!is_optional) return both.error().within("transport is ucx");
  if (!both.is(ErrorKind::busy) && !ucx_has_failed.exchange(true)) {
    warn(fmt::format("using TCP, since RDMA with {} failed: {}", meeting.peer,
                     both.error().message));
  }
  return socket;
}

bool has_rdma_device(const std::string& root) {
  const auto list = [](const std::string& folder) {
    return real_file_system().list(folder).value_or({});
  };
  // A container sees the host's adapters in /sys, even when it isn't given them.
  if (list(root + "/dev/infiniband").empty()) return false;
  const std::string adapters = root + "/sys/class/infiniband";
  for (const DirectoryEntry& adapter : list(adapters)) {
    const std::string ports = fmt::format("{}/{}/ports", adapters, adapter.name);
    for (const DirectoryEntry& port : list(ports)) {
      const auto state = read_small_file(fmt::format("{}/{}/state", ports, port.name));
      if (state.value_or("").starts_with("4:")) return true;  // "4: ACTIVE"
    }
  }
  return false;
}

Result<TransportForecast> forecast_transport(Transport transport, const IpAddress& address) {
  if (transport == Transport::tcp) return TransportForecast{Route::tcp, "as set"};
  PERDURE_TRY(make_offer(transport, address));
  const bool is_forced = transport == Transport::ucx;
  if (address.is_loopback() || !has_rdma_device()) {
    const std::string why =
        address.is_loopback() ? "the address is on loopback" : "this host has no active RDMA port";
    if (!is_forced) return TransportForecast{Route::tcp, why};
    return TransportForecast{Route::ucx_over_tcp, "as set, but over TCP, since " + why};
  }
  const OpenedLink link = open_ucx_link();
  if (link.ok())
    return TransportForecast{Route::ucx_over_rdma, "over RDMA, to nodes that have it too"};
  if (is_forced) return link.error().within("transport is ucx");
  return TransportForecast{Route::tcp, "this host has RDMA, but " + link.error().message};
}

}  // namespace perdure::net
