// This host's cores, GPUs, folders and memory pools. A job is kept to them by `perdure run --on`.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file_system.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cluster/drivers/driver_parts.hpp"
#include "storage/remote/control.hpp"
#include "storage/remote/rebuild.hpp"

namespace perdure::fabric {
namespace {

constexpr std::uint64_t most_slices = 4096;

std::string processor_model() {
  const std::string facts = read_small_file("/proc/cpuinfo").value_or("");
  for (const std::string_view line : split(facts, '\n')) {
    if (line.starts_with("model name"))
      return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "core";
}

struct LocalSettings {
  Names folders;
  std::vector<remote::PoolContact> pools;
  std::uint64_t slice_bytes = 0;
  std::uint32_t kept_cores = 0;
};

class LocalDriver final : public BufferingDriver {
 public:
  LocalDriver(LocalSettings settings, DriverContext context, Notes notes)
      : settings_(std::move(settings)), context_(std::move(context)), notes_(std::move(notes)) {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    ::sched_getaffinity(0, sizeof allowed, &allowed);
    const std::string model = processor_model();
    for (std::uint32_t core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
      if (!CPU_ISSET(core, &allowed) || seen++ < settings_.kept_cores) continue;
      const std::string number = std::to_string(core);
      cores_.push_back({.id = "core" + number,
                        .kind = kind::compute,
                        .model = model,
                        .cores = 1,
                        .handle = number});
    }
  }

  Result<Inventory> inventory() override {
    PERDURE_ASSIGN(holders_, notes_.read());
    std::vector<Device> devices = cores_;
    add_gpus(devices);
    for (const std::string& folder : settings_.folders) devices.push_back(scratch_device(folder));
    for (const remote::PoolContact& pool : settings_.pools) add_slices(pool, devices);
    for (Device& device : devices) {
      device.holder = holder_of(device.id);
      device.labels["node"] = host_;
    }
    devices_ = devices;
    return Inventory{std::move(devices)};
  }

 private:
  std::string holder_of(const std::string& id) const {
    const std::string* const holder = find_in(holders_, id);
    return holder ? *holder : "";
  }

  /// Those that fall off the bus are no longer listed, and so count as failed.
  void add_gpus(std::vector<Device>& devices) {
    const auto query = [&](const std::string& what) {
      return context_.ask({"nvidia-smi", what, "--format=csv,noheader,nounits"});
    };
    const Result<Names> lines = query("--query-gpu=uuid,memory.total,power.limit,name");
    // A tool that fails says nothing of any one GPU.
    if (lines.ok()) gpus_.clear();
    const Names used = lines.ok() ? query("--query-compute-apps=gpu_uuid").value_or({}) : Names();
    for (const std::string& line : lines.value_or({})) {
      const std::vector<std::string_view> cells = split(line, ',');
      if (cells.size() < 4 || !cells[0].starts_with("GPU-")) continue;
      const auto number = [](std::string_view cell) {
        return whole_number<std::uint64_t>(trimmed(cell.substr(0, cell.find('.')))).value_or(0);
      };
      const std::string uuid(trimmed(cells[0]));
      gpus_.push_back({.id = "gpu-" + uuid.substr(4, 8),
                       .kind = kind::gpu,
                       .model = std::string(trimmed(cells[3])),
                       .bytes = number(cells[1]) * mib,
                       .watts = static_cast<double>(number(cells[2])),
                       .is_in_use = std::ranges::count(used, uuid) > 0,
                       .handle = uuid});
    }
    devices.insert(devices.end(), gpus_.begin(), gpus_.end());
  }

  Device scratch_device(const std::string& folder) {
    const Result<VolumeFacts> volume = real_file_system().volume(folder);
    const bool works = volume.ok() && ::access(folder.c_str(), W_OK | X_OK) == 0;
    if (works) sizes_[folder] = volume->total_bytes;
    return {.id = scratch_id(folder),
            .kind = kind::drive,
            .model = "folder",
            .bytes = sizes_[folder],
            .health = works ? Health::ok : Health::critical,
            .handle = folder};
  }

  /// Its last name, or all of its path if another has that too.
  std::string scratch_id(const std::string& folder) const {
    const std::string name = http::last_segment(folder);
    const bool is_unique = std::ranges::count(settings_.folders, name, http::last_segment) == 1;
    return as_identifier(
        name == "scratch" && is_unique ? name : "scratch-" + (is_unique ? name : folder.substr(1)));
  }

  void add_slices(const remote::PoolContact& pool, std::vector<Device>& devices) {
    const Result<remote::PoolStatus> status = remote::pool_status(pool);
    if (status.ok()) sizes_[pool.address] = status->size;
    const std::string name = "pool-" + as_identifier(pool.address);
    std::vector<Device> slices;
    const std::uint64_t count = std::min(sizes_[pool.address] / settings_.slice_bytes, most_slices);
    for (std::uint64_t index = 0; index < count; ++index) {
      Device& slice =
          slices.emplace_back(Device{.id = fmt::format("{}-{}", name, index),
                                     .kind = kind::memory,
                                     .model = "Perdure pool",
                                     .enclosure = name,
                                     .bytes = settings_.slice_bytes,
                                     .health = status.ok() ? Health::ok : Health::critical,
                                     .handle = pool.address});
      for (const remote::TenantStatus& tenant : status.value_or({}).tenants) {
        slice.is_in_use |= tenant.name == holder_of(slice.id) && tenant.leases > 0;
      }
    }
    if (status.ok()) restore_quotas(pool, *status, slices);
    devices.insert(devices.end(), slices.begin(), slices.end());
  }

  /// A pool forgets them when it is restarted.
  void restore_quotas(const remote::PoolContact& pool, const remote::PoolStatus& status,
                      const std::vector<Device>& slices) const {
    std::map<std::string, std::uint64_t> shares;
    for (const Device& slice : slices) shares[holder_of(slice.id)] += slice.bytes;
    shares.erase("");
    for (const remote::TenantStatus& tenant : status.tenants) {
      if (shares.contains(tenant.name) && shares[tenant.name] == tenant.quota)
        shares.erase(tenant.name);
    }
    for (const auto& [holder, bytes] : shares) (void)remote::set_quota(pool, holder, bytes);
  }

  Status carry_out(const std::vector<Change>& changes) override {
    if (devices_.empty()) PERDURE_TRY(inventory());
    PERDURE_ASSIGN(const Holders after, holders_after(holders_in(devices_), changes));
    Holders changed;
    for (const Change& change : changes) {
      if (!after.contains(change.subject) || change.action == Change::Action::reroute) {
        return Error{ErrorKind::unsupported, "this host has no paths or enclosures to switch"};
      }
      changed[change.subject] = after.at(change.subject);
    }
    // First, so that an undo finds whatever is made below.
    PERDURE_TRY(notes_.write(changed));
    for (Device& device : devices_) holders_[device.id] = device.holder = after.at(device.id);
    for (const Change& change : changes) {
      const Device& device = *std::ranges::find(devices_, change.subject, &Device::id);
      const bool attaches = change.action == Change::Action::attach;
      Status done;
      if (device.kind == kind::drive)
        done = lend_folder(device.handle + '/' + change.object, attaches);
      if (device.kind == kind::memory) done = lend_memory(device.handle, change.object);
      // What has failed can't be cleaned up, and must still be let go.
      if (attaches || !device.has_failed()) PERDURE_TRY(done);
    }
    return {};
  }

  /// Files that a job has left there stay.
  static Status lend_folder(const std::string& path, bool attaches) {
    if (!attaches) {
      (void)real_file_system().remove_directory(path);
      return {};
    }
    const Status made = real_file_system().make_directory(path);
    return made.is(ErrorKind::exists) ? Status() : made;
  }

  Status lend_memory(const std::string& address, const std::string& holder) const {
    const auto& pool = *std::ranges::find(settings_.pools, address, &remote::PoolContact::address);
    std::uint64_t bytes = 0;
    for (const Device& device : devices_) {
      if (device.handle == address && device.holder == holder) bytes += device.bytes;
    }
    if (bytes > 0) return remote::set_quota(pool, holder, bytes);
    PERDURE_ASSIGN(const auto client, remote::Client::connect({{address}, holder}, pool.secret));
    const Status erased = status_of(remote::erase_name(*client, /*is_dry_run=*/false));
    if (!erased.is(ErrorKind::not_found)) PERDURE_TRY(erased);
    return remote::set_quota(pool, holder, std::nullopt);
  }

  const LocalSettings settings_;
  const DriverContext context_;
  const Notes notes_;
  const std::string host_ = host_name();
  std::vector<Device> cores_;
  std::vector<Device> gpus_;
  std::vector<Device> devices_;
  Holders holders_;
  std::map<std::string, std::uint64_t> sizes_;  ///< The last known, of each folder and pool.
};

}  // namespace

MadeDriver make_local_driver(DriverOptions& options, const DriverContext& context, Notes notes) {
  LocalSettings settings{.slice_bytes = std::max(options.size("slice", gib), mib),
                         .kept_cores = options.number("keep-cores", 0, CPU_SETSIZE)};
  Names folders = options.all("scratch");
  const Names pools = options.all("pool");
  PERDURE_TRY(options.check());
  if (folders.empty()) {
    PERDURE_TRY(
        make_directories(real_file_system(), folders.emplace_back(context.folder + "/scratch")));
  }
  for (const std::string& folder : folders) {
    const std::filesystem::path whole = (std::filesystem::absolute(folder) / "").lexically_normal();
    settings.folders.push_back(whole.parent_path());
  }
  for (const std::string& pool : pools) {
    PERDURE_ASSIGN(std::string address, remote::parse_pool_address(pool));
    PERDURE_ASSIGN(const net::Secret secret, remote::secret_of());
    settings.pools.push_back({std::move(address), secret});
  }
  return std::make_unique<LocalDriver>(std::move(settings), context, std::move(notes));
}

}  // namespace perdure::fabric
