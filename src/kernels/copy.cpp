#include "kernels/copy.hpp"

#include <cstdint>
#include <cstring>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace perdure::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Copies as many groups of four vectors as fit in `size`, and returns how many bytes that was.
/// `to` is aligned to a vector.
///
/// One sequential stream is the fastest form measured: software prefetch costs up to 30%, and
/// interleaving several pages up to 5x when source and target are misaligned to each other.
std::size_t stream_vectors(std::byte* to, const std::byte* from, std::size_t size) {
  const hn::ScalableTag<std::uint8_t> tag;
  const std::size_t lanes = hn::Lanes(tag);
  auto* target = reinterpret_cast<std::uint8_t*>(to);
  const auto* source = reinterpret_cast<const std::uint8_t*>(from);

  std::size_t done = 0;
  for (; size - done >= 4 * lanes; done += 4 * lanes) {
    // Loads go first, so that none waits behind a store to the same offset of another page.
    const auto first = hn::LoadU(tag, source + done);
    const auto second = hn::LoadU(tag, source + done + lanes);
    const auto third = hn::LoadU(tag, source + done + 2 * lanes);
    const auto fourth = hn::LoadU(tag, source + done + 3 * lanes);
    hn::Stream(first, tag, target + done);
    hn::Stream(second, tag, target + done + lanes);
    hn::Stream(third, tag, target + done + 2 * lanes);
    hn::Stream(fourth, tag, target + done + 3 * lanes);
  }
  return done;
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace perdure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace perdure {
namespace {

/// Below this, the fence and the partial cache lines at the ends cost more than streaming saves.
constexpr std::size_t least_streamed_bytes = 8192;

/// A multiple of the cache line, and of the widest vector on x86-64 and AArch64.
constexpr std::size_t target_alignment = HWY_ARCH_X86 ? 64 : 256;

/// ThreadSanitizer doesn't see streaming stores, so it would miss races on the target.
constexpr bool can_stream = !HWY_IS_TSAN;

HWY_EXPORT(stream_vectors);
HWY_EXPORT(target_name);

}  // namespace

void stream_copy(std::byte* to, std::span<const std::byte> from) {
  if (from.empty()) return;  // The pointers may be null, which memcpy doesn't allow.
  if (!can_stream || from.size() < least_streamed_bytes) {
    std::memcpy(to, from.data(), from.size());
    return;
  }
  std::size_t done = -reinterpret_cast<std::uintptr_t>(to) % target_alignment;
  std::memcpy(to, from.data(), done);
  done += HWY_DYNAMIC_DISPATCH(stream_vectors)(to + done, from.data() + done, from.size() - done);
  std::memcpy(to + done, from.data() + done, from.size() - done);
  // On x86, not even a release store orders streaming stores. On AArch64 one does.
  hwy::FlushStream();
}

const char* simd_target_name() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace perdure
#endif
