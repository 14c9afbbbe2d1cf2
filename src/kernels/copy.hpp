#pragma once

#include <cstddef>
#include <span>

namespace perdure {

/// Copies `from` to `to` with stores that bypass the cache, which is faster than memcpy when the
/// target won't be read soon. Any alignment and size; the ranges must not overlap. The stores are
/// visible to other threads and processes on return.
void stream_copy(std::byte* to, std::span<const std::byte> from);

/// The instruction set that stream_copy uses on this machine, such as "AVX2".
const char* simd_target_name();

}  // namespace perdure
