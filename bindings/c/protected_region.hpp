#pragma once

#include <perdure/region.h>

#include <memory>
#include <vector>

#include "c/boundary.hpp"
#include "checkpoint/client/session.hpp"
#include "checkpoint/elastic/messages.hpp"

namespace perdure {

/// Part of the application's state.
class ProtectedRegion {
 public:
  virtual ~ProtectedRegion() = default;

  /// As of the last time that it was looked at.
  virtual const RegionInfo& info() const = 0;
  /// Where an array was then.
  virtual ByteView memory() const { return {}; }
  /// Whether it is still of that size.
  virtual bool has_fixed_size() const { return false; }
  /// Its bytes now. An array whose shape hasn't changed allocates nothing.
  virtual Result<RegionData> capture() = 0;

  // A restore takes each of these steps for all regions before the next. The first changes nothing.

  virtual Result<Wish> wish() = 0;
  virtual Status resize(const RegionInfo& /*granted*/) { return {}; }
  /// Where its bytes go.
  virtual Result<std::byte*> buffer_for(const RegionInfo& granted) = 0;
  virtual Status deserialize() { return {}; }
  /// Comes after a failure too.
  virtual void end_restore() {}
};

struct WantedRegion {
  ProtectedRegion* region = nullptr;
  std::optional<ItemRange> range;
};

using NewRegion = Result<std::unique_ptr<ProtectedRegion>>;

NewRegion make_fixed_array(const char* name, void* data, std::size_t size,
                           const perdure_layout* layout);
NewRegion make_located_array(const char* name, Owned<perdure_locator> locator);
NewRegion make_serialized(const char* name, Owned<perdure_serializer> serializer);

}  // namespace perdure
