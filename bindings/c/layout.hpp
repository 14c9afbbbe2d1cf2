#pragma once

// Between the C API's descriptions of a region and RegionInfo.

#include <perdure/region.h>

#include <memory>
#include <string_view>

#include "storage/format/region.hpp"

namespace perdure {

/// `name` is that of its region, for the message.
Result<Distribution> distribution_of(std::string_view name, perdure_distribution number);

/// The array that `layout` describes, accepted by check_region.
Result<std::shared_ptr<const RegionInfo>> describe_array(std::string_view name,
                                                         const perdure_layout& layout);

/// The same for the arguments of perdure_protect, accepted by check_buffer too.
Result<std::shared_ptr<const RegionInfo>> describe_buffer(const char* name, const void* data,
                                                          std::size_t size,
                                                          const perdure_layout* layout);

/// Whether describe_array would give `array` again. Allocates nothing.
bool still_describes(const perdure_layout& layout, const RegionInfo& array);

/// Refuses a buffer that is missing, or isn't the size of `array`.
Status check_buffer(const RegionInfo& array, const void* data, std::size_t size);

/// Points into `region`.
perdure_stored to_stored(const RegionInfo& region);
/// The same into the application's struct. The fields that a newer header adds are set to zero.
Status describe_into(perdure_stored* stored, const RegionInfo& region);

}  // namespace perdure
