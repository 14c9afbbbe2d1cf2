#include "kernels/shuffle.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/shuffle.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace perdure::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::size_t;
using std::uint8_t;

/// Elements are taken in blocks of this many, so that a block stays in the first-level cache.
constexpr size_t block_elements = 512;
constexpr size_t widest_vectorised = 16;

/// Deals `count` groups of `ways` bytes out to as many planes, which start `stride` bytes apart.
void split(uint8_t* planes, size_t stride, const uint8_t* groups, size_t ways, size_t count) {
  const hn::ScalableTag<uint8_t> tag;
  const size_t lanes = hn::Lanes(tag);
  auto a = hn::Zero(tag);
  auto b = a;
  auto c = a;
  auto d = a;
  size_t done = 0;
  for (; ways == 2 && count - done >= lanes; done += lanes) {
    hn::LoadInterleaved2(tag, groups + 2 * done, a, b);
    hn::StoreU(a, tag, planes + done);
    hn::StoreU(b, tag, planes + stride + done);
  }
  for (; ways == 4 && count - done >= lanes; done += lanes) {
    hn::LoadInterleaved4(tag, groups + 4 * done, a, b, c, d);
    hn::StoreU(a, tag, planes + done);
    hn::StoreU(b, tag, planes + stride + done);
    hn::StoreU(c, tag, planes + 2 * stride + done);
    hn::StoreU(d, tag, planes + 3 * stride + done);
  }
  for (size_t way = 0; way < ways; ++way) {
    for (size_t at = done; at < count; ++at) planes[way * stride + at] = groups[at * ways + way];
  }
}

/// The inverse of split.
void merge(uint8_t* groups, const uint8_t* planes, size_t stride, size_t ways, size_t count) {
  const hn::ScalableTag<uint8_t> tag;
  const size_t lanes = hn::Lanes(tag);
  size_t done = 0;
  for (; ways == 2 && count - done >= lanes; done += lanes) {
    hn::StoreInterleaved2(hn::LoadU(tag, planes + done), hn::LoadU(tag, planes + stride + done),
                          tag, groups + 2 * done);
  }
  for (; ways == 4 && count - done >= lanes; done += lanes) {
    hn::StoreInterleaved4(hn::LoadU(tag, planes + done), hn::LoadU(tag, planes + stride + done),
                          hn::LoadU(tag, planes + 2 * stride + done),
                          hn::LoadU(tag, planes + 3 * stride + done), tag, groups + 4 * done);
  }
  for (size_t way = 0; way < ways; ++way) {
    for (size_t at = done; at < count; ++at) groups[at * ways + way] = planes[way * stride + at];
  }
}

/// Vectors split at most four ways, so these widths take two steps. The first gives four quarters,
/// of which number q holds bytes q, q + 4, ... of each element.
bool takes_two_steps(size_t width) { return width == 8 || width == widest_vectorised; }

}  // namespace

void shuffle_elements(uint8_t* to, const uint8_t* from, size_t width, size_t count) {
  alignas(64) std::array<uint8_t, block_elements * widest_vectorised> quarters;
  for (size_t done = 0; done < count; done += block_elements) {
    const size_t block = std::min(block_elements, count - done);
    if (!takes_two_steps(width)) {
      split(to + done, count, from + done * width, width, block);
      continue;
    }
    const size_t quarter = block * width / 4;
    split(quarters.data(), quarter, from + done * width, 4, quarter);
    for (size_t q = 0; q < 4; ++q) {
      split(to + q * count + done, 4 * count, quarters.data() + q * quarter, width / 4, block);
    }
  }
}

void unshuffle_elements(uint8_t* to, const uint8_t* from, size_t width, size_t count) {
  alignas(64) std::array<uint8_t, block_elements * widest_vectorised> quarters;
  for (size_t done = 0; done < count; done += block_elements) {
    const size_t block = std::min(block_elements, count - done);
    if (!takes_two_steps(width)) {
      merge(to + done * width, from + done, count, width, block);
      continue;
    }
    const size_t quarter = block * width / 4;
    for (size_t q = 0; q < 4; ++q) {
      merge(quarters.data() + q * quarter, from + q * count + done, 4 * count, width / 4, block);
    }
    merge(to + done * width, quarters.data(), quarter, 4, quarter);
  }
}

}  // namespace perdure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace perdure {
namespace {

HWY_EXPORT(shuffle_elements);
HWY_EXPORT(unshuffle_elements);

template <class Kernel>
void regroup(Kernel kernel, std::byte* to, std::span<const std::byte> from, std::size_t width) {
  const std::size_t count = width == 1 ? 0 : from.size() / width;
  kernel(reinterpret_cast<std::uint8_t*>(to), reinterpret_cast<const std::uint8_t*>(from.data()),
         width, count);
  const std::span rest = from.subspan(count * width);
  std::copy(rest.begin(), rest.end(), to + count * width);
}

}  // namespace

void shuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t width) {
  regroup(HWY_DYNAMIC_DISPATCH(shuffle_elements), to, from, width);
}

void unshuffle_bytes(std::byte* to, std::span<const std::byte> from, std::size_t width) {
  regroup(HWY_DYNAMIC_DISPATCH(unshuffle_elements), to, from, width);
}

}  // namespace perdure
#endif
