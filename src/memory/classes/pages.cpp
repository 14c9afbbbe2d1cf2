#include "memory/classes/pages.hpp"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perdure::classes {
namespace {

/// MPOL_PREFERRED_MANY, which came with Linux 5.15.
constexpr int prefer_many = 5;
constexpr std::size_t pages_per_query = 512;

/// Containers often forbid the NUMA calls, which a machine with one node can do without.
bool is_needless(int code, const Numbers& nodes) {
  if (nodes.size() != 1 || (code != ENOSYS && code != EPERM)) return false;
  const std::string online = read_small_file("/sys/devices/system/node/online").value_or("0");
  return whole_number<std::uint32_t>(online.substr(0, online.find('\n'))) == nodes.front();
}

Error numa_failure(std::string_view action, const Numbers& nodes, int code) {
  std::string list;
  for (const std::uint32_t node : nodes) list += fmt::format("{}{}", list.empty() ? "" : ",", node);
  Error error = system_failure(action, "NUMA node " + list, code);
  if (code == EPERM) error.message += "; in a container, allow mbind and move_pages";
  return error;
}

/// Returns an errno, or 0.
int bind_range(MutableBytes range, int mode, const Numbers& nodes) {
  constexpr std::size_t bits = 8 * sizeof(unsigned long);
  std::vector<unsigned long> mask(nodes.back() / bits + 1);
  for (const std::uint32_t node : nodes) mask[node / bits] |= 1UL << node % bits;
  // The kernel reads one bit fewer than it is told.
  const long result = ::syscall(SYS_mbind, range.data(), range.size(), mode, mask.data(),
                                mask.size() * bits + 1, MPOL_MF_MOVE);
  return result == 0 ? 0 : errno;
}

Status count_pages(MutableBytes range, const Numbers& nodes, Residence& residence) {
  const std::size_t page = system_page_size();
  const std::size_t count = range.size() / page;
  std::array<void*, pages_per_query> addresses{};
  std::array<int, pages_per_query> found{};
  for (std::size_t index = 0; index < count; ++index) addresses[index] = &range[index * page];
  if (::syscall(SYS_move_pages, 0, count, addresses.data(), nullptr, found.data(), 0) != 0) {
    const int code = errno;
    std::array<unsigned char, pages_per_query> in_core{};
    if (!is_needless(code, nodes) || ::mincore(range.data(), range.size(), in_core.data()) != 0) {
      return numa_failure("look for pages on", nodes, code);
    }
    for (std::size_t index = 0; index < count; ++index) {
      found[index] = (in_core[index] & 1) != 0 ? static_cast<int>(nodes.front()) : -ENOENT;
    }
  }
  for (const int node : std::span(found).first(count)) {
    if (node < 0) continue;
    residence.resident_bytes += page;
    if (std::ranges::binary_search(nodes, static_cast<std::uint32_t>(node))) {
      residence.placed_bytes += page;
    }
  }
  return {};
}

class RealPages final : public Pages {
 public:
  Status place(MutableBytes range, const Numbers& nodes, bool strict) override {
    int code = bind_range(range, strict ? MPOL_BIND : prefer_many, nodes);
    if (code == EINVAL && !strict) code = bind_range(range, MPOL_PREFERRED, nodes);
    // Pages that found no room stay where they are, and `find` shows that.
    if (code == 0 || code == EIO || is_needless(code, nodes)) return {};
    return numa_failure("place memory on", nodes, code);
  }

  Result<Residence> find(MutableBytes range, const Numbers& nodes) override {
    Residence residence;
    while (!range.empty()) {
      const std::size_t size = std::min(range.size(), pages_per_query * system_page_size());
      PERDURE_TRY(count_pages(range.first(size), nodes, residence));
      range = range.subspan(size);
    }
    return residence;
  }
};

}  // namespace

Pages& real_pages() {
  static auto* const pages = new RealPages;
  return *pages;
}

std::size_t system_page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

}  // namespace perdure::classes
