#include "checkpoint/stopping/give_back.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

namespace perdure {
namespace {

std::uintptr_t start_of(ByteView bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); }
std::uintptr_t end_of(ByteView bytes) { return start_of(bytes) + bytes.size(); }

}  // namespace

GiveBack::GiveBack(std::vector<ByteView> buffers) : buffers_(buffers) {
  std::vector<std::size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t index) { return buffers[index].empty(); });
  std::sort(order.begin(), order.end(), [&](std::size_t one, std::size_t other) {
    return start_of(buffers[one]) < start_of(buffers[other]);
  });
  std::uintptr_t reach = 0;
  std::size_t reaching = 0;
  for (const std::size_t index : order) {
    if (start_of(buffers[index]) < reach) buffers_[index] = buffers_[reaching] = {};
    if (end_of(buffers[index]) <= reach) continue;
    reach = end_of(buffers[index]);
    reaching = index;
  }
}

void GiveBack::release(std::size_t buffer, ByteView piece) const {
  if (buffers_[buffer].empty()) return;
  static const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  const std::uintptr_t from =
      std::max(round_up(start_of(buffers_[buffer]), page), round_down(start_of(piece), page));
  const std::uintptr_t to = round_down(end_of(piece), page);
  // Locked pages refuse, and go with the process.
  if (from < to) ::madvise(reinterpret_cast<void*>(from), to - from, MADV_DONTNEED);
}

}  // namespace perdure
