#pragma once

#include "storage/remote/session.hpp"

namespace perdure::remote {

class Mapping;

/// A handle on bytes in one pool, which it releases. Thread-safe, except for an upload.
class Part {
 public:
  enum class Use : std::uint8_t { memory, upload, object };

  /// An upload's handle is 0 until its first write. With `may_map`, a pool on this host is mapped.
  Part(std::shared_ptr<Session> session, std::uint64_t handle, Use use, bool may_map);
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  ~Part();

  const std::shared_ptr<Session>& session() const { return session_; }
  bool is_usable() const { return !session_->has_ended(); }
  std::uint64_t handle() const { return handle_; }
  /// For when the pool has made it, or has taken it over.
  void set_handle(std::uint64_t handle) { handle_ = handle; }

  /// Null unless the pool is mapped.
  std::shared_ptr<Mapping> mapping();
  void drop_mapping();

 private:
  const std::shared_ptr<Session> session_;
  std::uint64_t handle_;
  const Use use_;
  const bool may_map_;

  std::mutex mutex_;
  std::shared_ptr<Mapping> mapping_;
  std::optional<std::uint32_t> tried_at_hops_;
};

/// A read `into` or a write of `data`, of at most `most_data_bytes`.
struct Transfer {
  Part* part = nullptr;
  std::uint64_t offset = 0;
  ByteView data;
  MutableBytes into;
  Status outcome;
};

/// Does them all at once.
void transfer(std::span<Transfer> transfers);

}  // namespace perdure::remote
