#include "storage/format/box.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/copy.hpp"

namespace perdure {
namespace {

/// Each streaming copy ends in a fence, which a short run doesn't pay for.
constexpr std::uint64_t least_streamed_run = 16 * kib;

std::uint64_t ghosts_before(const RegionInfo& region, std::size_t axis) {
  return region.has_ghosts() ? region.ghosts_before[axis] : 0;
}

}  // namespace

bool Box::is_empty() const { return std::ranges::find(shape, 0U) != shape.end(); }

bool boxes_meet(const Box& one, const Box& other) {
  for (std::size_t axis = 0; axis < one.shape.size(); ++axis) {
    if (std::max(one.start[axis], other.start[axis]) >=
        std::min(one.start[axis] + one.shape[axis], other.start[axis] + other.shape[axis])) {
      return false;
    }
  }
  return true;
}

std::optional<Box> intersection(const Box& one, const Box& other) {
  if (!boxes_meet(one, other)) return std::nullopt;
  Box common = one;
  for (std::size_t axis = 0; axis < one.shape.size(); ++axis) {
    common.start[axis] = std::max(one.start[axis], other.start[axis]);
    common.shape[axis] =
        std::min(one.start[axis] + one.shape[axis], other.start[axis] + other.shape[axis]) -
        common.start[axis];
  }
  return common;
}

Box box_of(const RegionInfo& region) {
  Box box{region.offset, region.shape};
  box.start.resize(box.shape.size());
  for (std::size_t axis = 0; axis < region.ghosts_before.size(); ++axis) {
    box.shape[axis] -= region.ghosts_before[axis] + region.ghosts_after[axis];
  }
  return box;
}

RegionInfo list_as_box(RegionInfo part, std::uint64_t first, std::uint64_t total) {
  part.global_shape = part.shape;
  part.global_shape[0] = total;
  part.offset.assign(part.shape.size(), 0);
  part.offset[0] = first;
  part.distribution = Distribution::list;
  return part;
}

Overlap::Overlap(const RegionInfo& from, const RegionInfo& to) {
  const Box source = box_of(from);
  const Box target = box_of(to);
  const std::optional<Box> common = intersection(source, target);
  if (!common) return;
  runs_ = 1;
  run_bytes_ = from.element_size;
  Place stride{run_bytes_, run_bytes_};
  bool is_one_run = true;
  for (std::size_t axis = from.shape.size(); axis-- > 0;) {
    const std::uint64_t start = common->start[axis];
    const std::uint64_t length = common->shape[axis];
    first_.from += (start - source.start[axis] + ghosts_before(from, axis)) * stride.from;
    first_.to += (start - target.start[axis] + ghosts_before(to, axis)) * stride.to;
    if (is_one_run) {
      run_bytes_ *= length;
      is_one_run = length == from.shape[axis] && length == to.shape[axis];
    } else if (length > 1) {
      axes_.push_back({length, stride});
      runs_ *= length;
    }
    stride = {stride.from * from.shape[axis], stride.to * to.shape[axis]};
  }
}

Overlap::Place Overlap::place_of(std::uint64_t run) const {
  Place place = first_;
  for (const Axis& axis : axes_) {
    place.from += run % axis.length * axis.stride.from;
    place.to += run % axis.length * axis.stride.to;
    run /= axis.length;
  }
  return place;
}

std::uint64_t Overlap::first_run_from(std::uint64_t byte) const {
  std::uint64_t low = 0;
  for (std::uint64_t high = runs_; low < high;) {
    const std::uint64_t middle = low + (high - low) / 2;
    if (place_of(middle).from + run_bytes_ > byte) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

std::vector<std::size_t> Overlap::chunks(std::uint64_t chunk_size) const {
  std::vector<std::size_t> found;
  std::uint64_t byte = 0;
  for (std::uint64_t run = first_run_from(byte); run < runs_; run = first_run_from(byte)) {
    found.push_back(std::max(place_of(run).from, byte) / chunk_size);
    byte = (found.back() + 1) * chunk_size;
  }
  return found;
}

void Overlap::copy(std::uint64_t start, ByteView bytes, std::byte* target) const {
  const std::uint64_t end = start + bytes.size();
  for (std::uint64_t run = first_run_from(start); run < runs_; ++run) {
    const Place place = place_of(run);
    if (place.from >= end) return;
    const std::uint64_t from = std::max(place.from, start);
    const ByteView part =
        bytes.subspan(from - start, std::min(place.from + run_bytes_, end) - from);
    std::byte* const to = target + place.to + (from - place.from);
    if (part.size() >= least_streamed_run) {
      stream_copy(to, part);
    } else {
      std::memcpy(to, part.data(), part.size());
    }
  }
}

}  // namespace perdure
