#pragma once

// What a client and a pool say to each other. Each message is a Header, then `fields_size` bytes
// from an Encoder, and then any data. Each request gets one reply.

#include <compare>

#include "net/network.hpp"
#include "storage/format/encoding.hpp"

namespace perdure::remote {

inline constexpr std::uint64_t protocol_version = 1;
inline constexpr std::uint64_t most_data_bytes = 4 * mib;
inline constexpr std::uint64_t most_field_bytes = mib;
inline constexpr std::uint64_t most_work_bytes = 2 * gib;
inline constexpr std::size_t longest_key = 1024;

/// The comments give the fields of the request, and after the arrow those of the reply. The numbers
/// cross the network, so new ones go at the end.
enum class Op : std::uint32_t {
  hello,        ///< Hello → Welcome. It is the first on each connection.
  renew,        ///< Any request renews the lease. This one does nothing else.
  allocate,     ///< `size` → `handle`, of private memory.
  read,         ///< `handle`, `offset`, `size` → the data.
  write,        ///< The same and the data → `handle`. Handle 0 starts an upload, which grows.
  map,          ///< `handle`, a local socket's name → extents; descriptors go to that socket.
  look,         ///< A key, whether to open its pieces → whether the name is known, sightings.
  list,         ///< A prefix, the last key seen, whether to go deep → a Listing.
  commit,       ///< `handle`, a Commit. The upload's last data may come along, as for `write`.
  settle,       ///< A key, a stamp: that write is complete, so earlier ones go.
  withdraw,     ///< A key, a stamp: that write goes.
  forget,       ///< A key, a stamp: all pools have that removal, so it may go after a while.
  fall_behind,  ///< This pool has missed writes, so it forgets the name until it is rebuilt.
  claim,        ///< A key, a token: no one else may write it while this lease lasts.
  unclaim,      ///< The same.
  room,         ///< → free bytes, total bytes.
  erase,        ///< Removes all of the name's objects, and its service's memory.
  // These need no lease.
  status,     ///< → a PoolStatus.
  resize,     ///< `size`.
  set_quota,  ///< A name, an optional size.
  drain,      ///< An address.
  // These are from a pool that drains, on a lease for the name that it is moving.
  begin_move,   ///< An optional quota.
  move_lease,   ///< A lease, its term, its next handle.
  move_handle,  ///< `handle`; a lease, its number for that, the use.
  move_claim,   ///< A key, a lease, a token.
  move_piece,   ///< `handle`; a key, a sighting, its lease.
  finish_move,
  move_work,  ///< `handle`; the lease that is at work, or 0.
  // These are for the name's service, which the first to ask has to itself.
  work,  ///< `size` bytes at `offset` of a request of `handle` bytes → after the last, its answer.
  leave_work,    ///< Another lease may take over.
  measure_work,  ///< → `size`, of its memory. Any lease may ask.
};

enum class Answer : std::uint32_t {
  done,
  failed,  ///< An Error. The lease and the connection go on.
  lapsed,  ///< The lease has ended.
  moving,  ///< Ask again: the name is on its way to another pool, or memory is being zeroed.
  moved,   ///< An address, at which to ask again.
};

/// Little-endian.
struct Header {
  std::uint32_t code = 0;  ///< An Op, or an Answer.
  std::uint32_t fields_size = 0;
  std::uint64_t handle = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t released = 0;  ///< In any request: a handle that is no longer wanted.
};

struct Message {
  Header header;
  Bytes fields;
  std::uint64_t data_size = 0;  ///< Still to be read from the channel.
};

Status send_message(net::Channel& channel, Header header, ByteView fields, ByteView data = {});
/// Refuses one that is too large before any memory is taken for it.
Result<Message> receive_message(net::Channel& channel, Duration wait);

struct Hello {
  std::string name;  ///< Empty for a connection without a lease.
  std::uint64_t lease = 0;
  Duration term{};
  bool is_new = false;         ///< Otherwise the lease must still be held.
  std::uint64_t replaced = 0;  ///< A lease that this process has given up, which now ends.
};

struct Welcome {
  std::uint64_t pool = 0;      ///< New with each start.
  std::uint64_t loopback = 0;  ///< 0 if the pool can't be mapped.
};

/// The order of a key's writes.
struct Stamp {
  std::uint64_t counter = 0;
  std::uint64_t writer = 0;

  auto operator<=>(const Stamp&) const = default;
};

/// What a pool knows about its part of one write of an object.
struct Piece {
  Stamp stamp;
  bool is_removal = false;
  std::uint32_t index = 0;  ///< From `data` on, it is parity.
  std::uint32_t data = 1;
  std::uint32_t total = 1;
  std::uint64_t size = 0;  ///< Of the whole object.
  std::uint64_t version = 0;
  Hash hash;  ///< See checked.hpp.

  bool operator==(const Piece&) const = default;
};

struct Sighting {
  Piece piece;
  bool is_settled = false;
  bool is_at_work = false;  ///< It is not settled, and its writer still has its lease.
  std::uint64_t handle = 0;

  bool operator==(const Sighting&) const = default;
};

struct Commit {
  enum class Kind : std::uint8_t {
    pending,       ///< Until `settle`.
    if_unchanged,  ///< The same, but `busy` unless `newest` is, and no live writer is at work.
    settled,
    repair,  ///< Settled, of a write that is complete elsewhere, so no claim stands in its way.
    // For a pool that holds whole objects alone, and therefore picks the stamp itself:
    alone,
    alone_if_absent,
  };

  std::string key;
  Piece piece;
  Kind kind = Kind::pending;
  Stamp newest;
  std::uint64_t claim = 0;  ///< The token, if the writer has claimed the key.
  std::string trailer;      ///< With data: what follows that in the upload.
};

struct Listing {
  struct Item {
    std::string key;                  ///< That of a folder ends in a slash.
    std::vector<Sighting> sightings;  ///< Oldest first.
  };

  bool knows_name = false;
  std::vector<Item> items;
  bool has_more = false;
};

void encode(Encoder& out, const Hello& hello);
void encode(Encoder& out, const Stamp& stamp);
void encode(Encoder& out, const Sighting& sighting);
void encode(Encoder& out, const std::vector<Sighting>& sightings);
void encode(Encoder& out, const Commit& commit);
void encode(Encoder& out, const Listing& listing);

Hello decode_hello(Decoder& in);
std::string decode_key(Decoder& in);
Stamp decode_stamp(Decoder& in);
Sighting decode_sighting(Decoder& in);
std::vector<Sighting> decode_sightings(Decoder& in);
Commit decode_commit(Decoder& in);
Listing decode_listing(Decoder& in);

/// Fails unless all of the fields were read, and made sense.
Status check_decoded(const Decoder& in);

}  // namespace perdure::remote
