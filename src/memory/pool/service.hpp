#pragma once

#include <functional>
#include <memory>

#include "storage/format/encoding.hpp"

namespace perdure::pool {

class Segment;

/// Works on a name's data inside the pool, for one client at a time. All that must last is in its
/// segment, since a drain moves only that. It is called by one thread at a time.
class Service {
 public:
  struct Answer {
    Encoder fields;
    ByteView data;  ///< Valid until the next request.
  };

  virtual ~Service() = default;
  virtual Result<Answer> answer(ByteView request) = 0;
};

using MakeService = std::function<std::unique_ptr<Service>(std::shared_ptr<Segment>)>;

}  // namespace perdure::pool
