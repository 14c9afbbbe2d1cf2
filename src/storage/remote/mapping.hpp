#pragma once

// A pool on this host passes two descriptors over a local socket: that of what it lends, and a
// *tether*. It shuts the tether before it moves or frees the memory, so an access that finds it
// open afterwards has counted. And it lends that memory again only once the client has closed its
// end.

#include "base/descriptor.hpp"
#include "storage/remote/extents.hpp"
#include "storage/remote/session.hpp"

namespace perdure::remote {

/// Thread-safe.
class Mapping {
 public:
  static Result<std::shared_ptr<Mapping>> make(Session& session, std::uint64_t handle,
                                               bool is_writable);
  Mapping(MutableBytes mapped, ExtentChain chain, Descriptor tether);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  /// Each is false if the mapping has been taken back, and the pool must be asked.
  [[nodiscard]] bool read(std::uint64_t offset, MutableBytes into) const;
  [[nodiscard]] bool write(std::uint64_t offset, ByteView bytes) const;

 private:
  template <class Copy>
  bool access(std::uint64_t offset, std::uint64_t size, const Copy& copy) const;

  const MutableBytes mapped_;
  const ExtentChain chain_;  ///< From the start of `mapped_`.
  const Descriptor tether_;
  const int process_;
};

/// The pool's side. It never waits.
Status send_descriptors(const std::string& socket_name, std::uint64_t password, int memory,
                        int tether);

}  // namespace perdure::remote
