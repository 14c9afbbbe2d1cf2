#pragma once

// What the UCX plug-in and its loader agree on. C++ objects pass between the two, so they must come
// from one release.

#include <functional>
#include <memory>
#include <string>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace perdure::net {

/// Moves large pieces to and from one peer, for one thread at a time. After an error it is of no
/// more use, and no longer touches the caller's memory.
class BulkLink {
 public:
  /// Called while a transfer is unfinished, to wait a little for `descriptor` to be readable, or
  /// not at all if that is negative. An error ends the transfer.
  using Pause = std::function<Status(int descriptor)>;

  virtual ~BulkLink() = default;

  /// What the peer passes to join. It lets its holder send here, so it is for the peer alone.
  virtual ByteView invitation() const = 0;
  virtual Status join(ByteView invitation) = 0;

  /// Returns once the peer has received it, into a piece of the same size.
  virtual Status send(ByteView piece, const Pause& pause) = 0;
  virtual Status receive(MutableBytes piece, const Pause& pause) = 0;
};

using OpenedLink = Result<std::unique_ptr<BulkLink>>;

/// Raise the last number when this file changes within a release.
inline constexpr const char* ucx_plugin_release = PERDURE_VERSION_TEXT ", interface 1";

/// Loads the plug-in, the first time.
Status load_ucx_plugin();

/// Over RDMA, or else over UCX's own TCP on `interface`.
OpenedLink open_ucx_link(const std::string& interface = "");

}  // namespace perdure::net

extern "C" {
using PerdureUcxOpen = void(const char* interface, perdure::net::OpenedLink* opened);
}
