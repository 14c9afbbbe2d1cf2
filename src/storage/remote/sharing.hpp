#pragma once

// An object that one writer replaces again and again, and the copies that its readers keep. One
// thread uses each of these at a time.

#include "storage/remote/survey.hpp"

namespace perdure::remote {

class Publisher {
 public:
  /// `busy` while another writer's lease lasts.
  static Result<std::unique_ptr<Publisher>> open(std::shared_ptr<Client> client, std::string key);
  ~Publisher();

  /// Gives the version. It is `denied` for good once the claim has gone with the lease.
  Result<std::uint64_t> publish(ByteView bytes);

 private:
  Publisher(std::shared_ptr<Client> client, std::string key);

  Request on_claim(Op op) const;
  Status claim(const Sessions& sessions);
  Status check_not_fenced() const;

  const std::shared_ptr<Client> client_;
  const std::string key_;
  const std::uint64_t token_;
  Sessions claimed_;
  std::uint64_t version_ = 0;
};

/// A copy is kept if it is within either bound, and is version `at_least` or later.
struct Staleness {
  std::uint64_t versions = 0;
  Duration age{};
  std::uint64_t at_least = 0;
  Duration wait{};  ///< For `at_least`; 0 is the URL's timeout.
};

struct Snapshot {
  ByteView bytes;
  std::uint64_t version = 0;
};

class Subscriber {
 public:
  Subscriber(std::shared_ptr<Client> client, std::string key, Clock& clock = real_clock())
      : client_(std::move(client)), key_(std::move(key)), clock_(clock) {}

  /// The bytes last until the next read that succeeds.
  Result<Snapshot> read(const Staleness& bound);

 private:
  /// False if there is no version that is late enough yet.
  Result<bool> refresh(const Staleness& bound);

  const std::shared_ptr<Client> client_;
  const std::string key_;
  Clock& clock_;
  std::optional<Piece> held_;
  Instant latest_at_;  ///< When `held_` was last known to be the latest.
  Bytes bytes_;
  Bytes spare_;
};

}  // namespace perdure::remote
