#pragma once

#include <memory>
#include <optional>
#include <string>

#include "memory/pool/service.hpp"
#include "storage/remote/control.hpp"

namespace perdure::pool {

/// What a pool lends: DRAM, unless one of these is set.
struct Source {
  std::optional<std::uint32_t> node;  ///< A NUMA node, as which CXL memory appears too.
  std::string path;                   ///< A DAX device, or a file.
  bool overwrites = false;            ///< Whether it may destroy what is at the path.
};

/// A slower link than the real one, for measurements. All clients share its bandwidth, so they
/// queue behind each other. A shaped pool is never mapped.
struct Shape {
  Duration latency{};           ///< Added to each read and write.
  std::uint64_t bandwidth = 0;  ///< In bytes per second; 0 for no cap.
};

struct ServerOptions {
  std::string listen = "127.0.0.1";  ///< As the setting. A port is taken exactly; none is any.
  net::Options network;
  Source source;
  std::uint64_t size = 0;   ///< 0 is all of a DAX device.
  std::uint64_t quota = 0;  ///< For each name that isn't given its own; 0 for none.
  std::optional<Shape> shape;
  MakeService make_service;  ///< Optional.
};

/// Serves on threads of its own until it is destroyed. Thread-safe.
class Server {
 public:
  virtual ~Server() = default;

  /// "127.0.0.1:7500"
  virtual const std::string& address() const = 0;
  virtual remote::PoolStatus status() = 0;
  /// For a pool that was started with a shape.
  virtual void reshape(const Shape& shape) = 0;
};

/// Takes all of the memory before it returns.
Result<std::unique_ptr<Server>> start_server(const ServerOptions& options,
                                             net::Network& network = net::real_network());

}  // namespace perdure::pool
