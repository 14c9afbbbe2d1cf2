#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/bytes.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perdure {
namespace {

constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

/// What a version of cgroups calls things.
struct CgroupNames {
  std::string_view file_system;
  std::string_view controller;  ///< As listed in /proc/self/cgroup.
  std::string_view limit_file;
  std::string_view usage_file;
  /// In memory.stat. Unlike "cache" and "file", these leave out shared memory, which stays.
  std::array<std::string_view, 2> page_cache_fields;
};

constexpr std::array<CgroupNames, 2> cgroup_versions = {{
    {"cgroup",
     "memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file", "total_inactive_file"}},
    {"cgroup2", "", "memory.max", "memory.current", {"active_file", "inactive_file"}},
}};

std::string contents(const std::string& path) { return read_small_file(path).value_or(""); }

bool lists(std::string_view comma_separated, std::string_view item) {
  return std::ranges::count(split(comma_separated, ','), item) != 0;
}

/// The number on the line that starts with the word `name`.
std::optional<std::uint64_t> field(std::string_view table, std::string_view name) {
  for (const std::string_view line : split(table, '\n')) {
    if (line.substr(0, line.find(' ')) != name) continue;
    return whole_number<std::uint64_t>(split(trimmed(line.substr(name.size())), ' ').front());
  }
  return std::nullopt;
}

MemoryFacts machine_memory(const std::string& root) {
  const std::string table = contents(root + "/proc/meminfo");
  const auto pages_kib = [](int name) {
    return static_cast<std::uint64_t>(::sysconf(name) * ::sysconf(_SC_PAGESIZE)) / kib;
  };
  return {field(table, "MemTotal:").value_or(pages_kib(_SC_PHYS_PAGES)) * kib,
          field(table, "MemAvailable:").value_or(pages_kib(_SC_AVPHYS_PAGES)) * kib};
}

/// From lines of "id:controllers:path".
std::optional<std::string_view> own_group(std::string_view memberships, const CgroupNames& names) {
  for (const std::string_view line : split(memberships, '\n')) {
    const auto parts = split(line, ':');
    if (parts.size() < 3 || !lists(parts[1], names.controller)) continue;
    return line.substr(parts[0].size() + parts[1].size() + 2);
  }
  return std::nullopt;
}

/// The folders of `group` and of those above it, from lines of
/// "id parent device root point options... - type source options".
std::vector<std::string> group_folders(std::string_view group, std::string_view mounts,
                                       const CgroupNames& names) {
  std::vector<std::string> folders;
  for (const std::string_view line : split(mounts, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() < 10 || words[words.size() - 3] != names.file_system) continue;
    if (!names.controller.empty() && !lists(words.back(), names.controller)) continue;

    // A container has only its own part of the tree mounted.
    const std::string_view mounted = words[3];
    if (!group.starts_with(mounted)) continue;
    folders.emplace_back(words[4]);
    for (const std::string_view name : split(group.substr(mounted.size()), '/')) {
      if (!name.empty()) folders.push_back(fmt::format("{}/{}", folders.back(), name));
    }
  }
  return folders;
}

MemoryFacts group_memory(const std::string& folder, const CgroupNames& names) {
  const auto number_in = [&](std::string_view file) {
    return whole_number<std::uint64_t>(trimmed(contents(fmt::format("{}/{}", folder, file))));
  };
  const std::optional<std::uint64_t> limit = number_in(names.limit_file);
  if (!limit) return {unlimited, unlimited};

  std::uint64_t used = number_in(names.usage_file).value_or(0);
  const std::string statistics = contents(folder + "/memory.stat");
  for (const std::string_view name : names.page_cache_fields) {
    used -= std::min(used, field(statistics, name).value_or(0));
  }
  return {*limit, *limit - std::min(*limit, used)};
}

}  // namespace

MemoryFacts memory_facts(const std::string& root) {
  MemoryFacts facts = machine_memory(root);
  const std::string memberships = contents(root + "/proc/self/cgroup");
  const std::string mounts = contents(root + "/proc/self/mountinfo");
  for (const CgroupNames& names : cgroup_versions) {
    const std::optional<std::string_view> group = own_group(memberships, names);
    if (!group) continue;
    for (const std::string& folder : group_folders(*group, mounts, names)) {
      const MemoryFacts bound = group_memory(root + folder, names);
      facts.limit_bytes = std::min(facts.limit_bytes, bound.limit_bytes);
      facts.headroom_bytes = std::min(facts.headroom_bytes, bound.headroom_bytes);
    }
  }
  return facts;
}

}  // namespace perdure
