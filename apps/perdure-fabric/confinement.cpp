#include "confinement.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/descriptor.hpp"
#include "base/file_system.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cluster/fabric/device.hpp"
#include "system/process_tree.hpp"

namespace perdure::cli {
namespace {

Status write_control(const std::string& path, const std::string& text) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (file.valid() && ::write(file.get(), text.data(), text.size()) >= 0) return {};
  return system_failure("write", path, errno);
}

std::uint64_t cpu_ticks(pid_t process) {
  const std::string line = read_small_file(fmt::format("/proc/{}/stat", process)).value_or("");
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  if (fields.size() < 14) return 0;
  return whole_number<std::uint64_t>(fields[12]).value_or(0) +
         whole_number<std::uint64_t>(fields[13]).value_or(0);
}

/// The share of the last ten seconds in which some task was stalled.
std::optional<double> pressure_in(const std::string& path) {
  const std::string text = read_small_file(path).value_or("");
  constexpr std::string_view start = "some avg10=";
  double percent = 0;
  if (!text.starts_with(start)) return std::nullopt;
  std::from_chars(text.data() + start.size(), text.data() + text.size(), percent);
  return std::clamp(percent / 100, 0.0, 1.0);
}

}  // namespace

Result<Grant> grant_in(const http::Document& answer) {
  using namespace http;
  std::map<std::string, fabric::Names> handles;
  for (const Document& block : items_at(answer, "Blocks")) {
    const std::string handle = text_at(block, "Handle");
    if (handle.empty()) continue;
    if (text_at(block, "Node") != host_name()) {
      return make_error(ErrorKind::mismatch, "its blocks are on the host {}; run the job there",
                        printable(text_at(block, "Node")));
    }
    fabric::Names& known = handles[text_at(block, "Kind")];
    if (std::ranges::count(known, handle) == 0) known.push_back(handle);
  }
  Grant grant;
  if (const std::string share = text_at(answer, "FarLocal"); !share.empty())
    grant.variables["PERDURE_FAR_LOCAL"] = share;
  if (handles.empty()) return grant;
  for (const std::string& core : handles[fabric::kind::compute])
    grant.cores.push_back(whole_number<int>(core).value_or(0));
  if (grant.cores.empty()) return Error{ErrorKind::wrong_state, "it has no cores"};
  const std::string holder = text_at(answer, "Holder");
  grant.variables["CUDA_VISIBLE_DEVICES"] = fabric::listed(handles[fabric::kind::gpu], ",");
  for (std::string& folder : handles[fabric::kind::drive])
    grant.variables.emplace("PERDURE_SCRATCH", folder += '/' + holder);
  for (std::string& pool : handles[fabric::kind::memory]) {
    grant.variables.emplace("PERDURE_POOL",
                            pool = fmt::format("pool://{}/{}", pool, fabric::pool_name_of(holder)));
  }
  grant.variables["FABRIC_FOLDERS"] = fabric::listed(handles[fabric::kind::drive], ":");
  grant.variables["FABRIC_POOLS"] = fabric::listed(handles[fabric::kind::memory], " ");
  return grant;
}

Confinement::Confinement(pid_t root, std::string cgroup)
    : root_(root), parent_cgroup_(std::move(cgroup)) {
  ::sched_getaffinity(root, sizeof cores_, &cores_);
}

Confinement::~Confinement() {
  // It stays while anything is in it, and the next job removes it.
  if (!cgroup_.empty()) (void)real_file_system().remove_directory(cgroup_);
}

std::vector<pid_t> Confinement::processes() const {
  std::vector<pid_t> all = descendants_of(root_, {::getpid()});
  all.insert(all.begin(), root_);
  return all;
}

Status Confinement::configure_cgroup(const std::vector<int>& cores) {
  FileSystem& files = real_file_system();
  const bool is_new = cgroup_.empty();
  if (is_new) {
    if (!files.exists(parent_cgroup_ + "/cgroup.procs").value_or(false)) {
      return make_error(ErrorKind::invalid_argument, "{} is not a cgroup", parent_cgroup_);
    }
    for (const DirectoryEntry& entry : files.list(parent_cgroup_).value_or({})) {
      const auto owner = entry.name.starts_with("perdure-")
                             ? whole_number<std::uint32_t>(entry.name.substr(8))
                             : std::nullopt;
      if (owner && !start_ticks(*owner))
        (void)files.remove_directory(parent_cgroup_ + '/' + entry.name);
    }
    const std::string enabled = parent_cgroup_ + "/cgroup.subtree_control";
    const bool is_unified = files.exists(enabled).value_or(false);
    if (is_unified) PERDURE_TRY(write_control(enabled, "+cpuset"));
    cgroup_ = fmt::format("{}/perdure-{}", parent_cgroup_, root_);
    PERDURE_TRY(files.make_directory(cgroup_));
    if (!is_unified) {
      PERDURE_ASSIGN(const std::string nodes, read_small_file(parent_cgroup_ + "/cpuset.mems"));
      PERDURE_TRY(write_control(cgroup_ + "/cpuset.mems", nodes));
    }
  }
  fabric::Names numbers;
  for (const int core : cores) numbers.push_back(std::to_string(core));
  PERDURE_TRY(write_control(cgroup_ + "/cpuset.cpus", fabric::listed(numbers, ",")));
  return is_new ? write_control(cgroup_ + "/cgroup.procs", std::to_string(root_)) : Status();
}

Status Confinement::keep_to(const std::vector<int>& cores) {
  if (cores.empty()) return {};
  cpu_set_t wanted{};
  for (const int core : cores) CPU_SET(core, &wanted);
  if (!parent_cgroup_.empty() && (cgroup_.empty() || !CPU_EQUAL(&wanted, &cores_)))
    PERDURE_TRY(configure_cgroup(cores));
  const cpu_set_t before = std::exchange(cores_, wanted);
  for (const pid_t process : processes()) {
    for (const DirectoryEntry& task :
         real_file_system().list(fmt::format("/proc/{}/task", process)).value_or({})) {
      const pid_t thread = whole_number<pid_t>(task.name).value_or(process);
      cpu_set_t has{};
      cpu_set_t both{};
      if (::sched_getaffinity(thread, sizeof has, &has) != 0 || CPU_EQUAL(&has, &wanted)) continue;
      CPU_AND(&both, &has, &wanted);
      // A rank that its launcher has bound within the system stays so.
      if (CPU_EQUAL(&both, &has) && !CPU_EQUAL(&has, &before) && process != root_) continue;
      if (::sched_setaffinity(thread, sizeof wanted, &wanted) != 0 && thread == root_) {
        return system_failure("use", "the system's cores", errno);
      }
    }
  }
  return {};
}

std::map<std::string, double> Confinement::measure() {
  std::map<pid_t, std::uint64_t> now;
  std::uint64_t spent = 0;
  for (const pid_t process : processes()) {
    const std::uint64_t ticks = now[process] = cpu_ticks(process);
    spent += ticks - std::min(ticks, ticks_[process]);
  }
  ticks_ = std::move(now);
  const Instant since = std::exchange(measured_, real_clock().now());
  std::map<std::string, double> readings;
  const double possible = to_seconds(measured_ - since) *
                          static_cast<double>(::sysconf(_SC_CLK_TCK) * CPU_COUNT(&cores_));
  if (since != Instant())
    readings[fabric::kind::compute] = std::min(static_cast<double>(spent) / possible, 1.0);
  for (const std::string resource : {"cpu", "memory", "io"}) {
    std::optional<double> stalled =
        cgroup_.empty() ? std::nullopt : pressure_in(cgroup_ + '/' + resource + ".pressure");
    if (!stalled) stalled = pressure_in("/proc/pressure/" + resource);
    if (stalled) readings[resource + "_pressure"] = *stalled;
  }
  return readings;
}

}  // namespace perdure::cli
