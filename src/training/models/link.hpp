#pragma once

// What is said to a node's keeper, by a process that uses the cache or by another keeper. Each
// connection carries one request.

#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "storage/format/manifest.hpp"
#include "training/models/site.hpp"
#include "training/models/tensor_file.hpp"

namespace perdure::models {

inline constexpr std::uint64_t protocol_version = 1;

enum class Request : std::uint8_t { status, store, fetch, settle, stop };

/// Checked messages of any length.
class Link {
 public:
  Link(net::Channel& channel, Duration patience) : channel_(channel), patience_(patience) {}

  Status say(ByteView message);
  Status refuse(const Error& error);
  /// Keeps the other end waiting. Several threads may call it at once, at any rate.
  Status still_working();
  /// The message lasts until the next. A refusal comes back as its error.
  Result<ByteView> hear(std::optional<Duration> wait = {});

 private:
  net::Channel& channel_;
  Duration patience_;
  std::mutex working_;
  Instant last_said_ = real_clock().now();
  Bytes piece_;
  Bytes whole_;
};

Error senseless_request();

void encode_numbers(Encoder& out, std::span<const std::uint64_t> numbers);
std::vector<std::uint64_t> decode_numbers(Decoder& in, std::uint64_t below = UINT64_MAX);
/// Accepts only one whose chunks are all plain and of the usual size.
Result<Manifest> decode_plain_manifest(std::string_view encoded);

struct NodeStatus {
  bool has_users = false;
  std::uint64_t models = 0;
  std::uint64_t used_bytes = 0;
  std::uint64_t capacity = 0;
};

/// The asking side. `site` must outlive it.
class Keeper {
 public:
  Keeper(const Site& site, Peer peer) : site_(site), peer_(std::move(peer)) {}

  /// It also makes the keeper look at the journal.
  Result<NodeStatus> status() const;
  /// Sends the tensors that the node lacks. A model without a number is new, and is given one.
  Result<std::uint64_t> store(const Model& model, const Manifest& manifest,
                              const ChunkSource& source) const;
  /// The same for this node's keeper, whose files it fills itself, on several threads. `chunks` are
  /// those of `manifest`.
  Result<std::uint64_t> store_here(const Model& model, const Manifest& manifest,
                                   std::span<const ByteView> chunks) const;
  /// `make_room` gives a buffer for each region, which is then filled with checked bytes.
  using MakeRoom = std::function<std::vector<std::byte*>(const Manifest&)>;
  Status fetch(std::uint64_t number, const MakeRoom& make_room) const;
  /// Waits until the node has made its copies on others, and has flushed those of these models that
  /// are due. Fails as that does.
  Status settle(std::span<const std::uint64_t> numbers) const;
  /// Returns once it has flushed what is due, and has freed the rest.
  Status stop() const;

 private:
  /// Fills what it can of the files that the keeper has made for `regions`, and leaves the others.
  using Fill =
      std::function<Status(Link&, std::vector<std::uint64_t>& regions, std::uint64_t batch)>;

  Result<std::uint64_t> offer(const Model& model, const Manifest& manifest,
                              const ChunkSource& source, const Fill& fill) const;
  Status ask(Request request, ByteView body, const std::function<Status(Link&)>& converse) const;

  const Site& site_;
  Peer peer_;
};

}  // namespace perdure::models
