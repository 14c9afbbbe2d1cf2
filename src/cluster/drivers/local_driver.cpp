// This host's cores, GPUs, folders and memory pools. A job is kept to them by `perdure run --on`.

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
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
    PERDURE_ASSIGN(noted_, notes_.read());
    std::vector<Device> devices = cores_;
    add_gpus(devices);
    for (const std::string& folder : settings_.folders) devices.push_back(scratch_device(folder));
    for (const remote::PoolContact& pool : settings_.pools) add_slices(pool, devices);
    for (Device& device : devices) {
      device.holder = noted(device.id);
      device.labels["node"] = host_;
    }
    devices_ = devices;
    return Inventory{std::move(devices)};
  }

  Status forget(const std::string& device) override { return note(device, ""); }

  void settle(const std::function<bool(const std::string& holder)>& exists) override {
    // Without an inventory, it would seem that nothing is held.
    if (devices_.empty()) return;
    for (const remote::PoolContact& pool : settings_.pools) {
      for (const auto& [key, holder] : Holders(noted_)) {
        if (key != loan_key(pool.address, holder)) continue;
        const bool holds = std::ranges::count(devices_, holder, &Device::holder) > 0;
        // It is noted, since a new system may take that name before the pool answers.
        if (!holds && !exists(holder)) (void)note("ended " + key, "yes");
        if (!quotas_.contains(pool.address)) continue;
        if (!noted("ended " + key).empty()) {
          (void)erase_share(pool, holder);
        } else if (quotas_[pool.address][pool_name_of(holder)] != share_of(pool.address, holder)) {
          // A pool forgets it when it is restarted.
          (void)lend_memory(pool.address, holder);
        }
      }
    }
  }

 private:
  /// Besides each device's holder, the notes have keys with a space, as no device's id has.
  static std::string loan_key(const std::string& address, const std::string& holder) {
    return fmt::format("lent {} {}", address, holder);
  }

  std::string noted(const std::string& key) const {
    const std::string* const value = find_in(noted_, key);
    return value ? *value : "";
  }

  Status note(const std::string& key, const std::string& value) {
    if (noted(key) == value) return {};
    PERDURE_TRY(notes_.write({{key, value}}));
    noted_[key] = value;
    return {};
  }

  /// The last known, so that what doesn't answer counts as failed, and not as gone.
  std::uint64_t size_of(const std::string& place, std::optional<std::uint64_t> now) {
    if (now) (void)note("size " + place, std::to_string(*now));
    return now.value_or(whole_number<std::uint64_t>(noted("size " + place)).value_or(0));
  }

  Names ask_of_gpus(Names options) const {
    options.insert(options.begin(), "nvidia-smi");
    options.emplace_back("--format=csv,noheader,nounits");
    return context_.ask(options).value_or({});
  }

  /// Nothing if the tool fails in a way that says nothing of any one GPU.
  std::optional<Names> list_gpus() const {
    const std::string query = "--query-gpu=uuid,memory.total,power.limit,name";
    Names lines = ask_of_gpus({query});
    const auto has = [&](std::string_view start) {
      return std::ranges::any_of(lines, [&](auto& line) { return line.starts_with(start); });
    };
    if (has("GPU-") || has("No devices were found")) return lines;
    if (!has("Unable to determine the device handle")) return std::nullopt;
    // Older versions list none once one is lost.
    const std::string known = noted("listed gpus");
    for (const std::string_view row : split(known, '\n')) {
      if (!row.starts_with("GPU-")) continue;
      const std::string only = fmt::format("--id={}", row.substr(0, row.find(',')));
      std::ranges::move(ask_of_gpus({query, only}), std::back_inserter(lines));
    }
    return lines;
  }

  /// Those that fall off the bus are no longer listed, and so count as failed.
  void add_gpus(std::vector<Device>& devices) {
    const std::optional<Names> lines = list_gpus();
    if (lines) (void)note("listed gpus", listed(*lines, "\n"));
    const std::string known = noted("listed gpus");
    const Names used = lines ? ask_of_gpus({"--query-compute-apps=gpu_uuid"}) : Names();
    for (const std::string_view line : split(known, '\n')) {
      const std::vector<std::string_view> cells = split(line, ',');
      if (cells.size() < 4 || !cells[0].starts_with("GPU-")) continue;
      const auto number = [](std::string_view cell) {
        return whole_number<std::uint64_t>(trimmed(cell.substr(0, cell.find('.')))).value_or(0);
      };
      const std::string uuid(trimmed(cells[0]));
      devices.push_back({.id = "gpu-" + uuid.substr(4, 8),
                         .kind = kind::gpu,
                         .model = std::string(trimmed(cells[3])),
                         .bytes = number(cells[1]) * mib,
                         .watts = static_cast<double>(number(cells[2])),
                         .is_in_use = std::ranges::count(used, uuid) > 0,
                         .handle = uuid});
    }
  }

  Device scratch_device(const std::string& folder) {
    const Result<VolumeFacts> volume = real_file_system().volume(folder);
    const bool works = volume.ok() && ::access(folder.c_str(), W_OK | X_OK) == 0;
    return {.id = scratch_id(folder),
            .kind = kind::drive,
            .model = "folder",
            .bytes = size_of(folder, works ? std::optional(volume->total_bytes) : std::nullopt),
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
    const std::uint64_t size =
        size_of(pool.address, status.ok() ? std::optional(status->size) : std::nullopt);
    const std::vector<remote::TenantStatus> tenants = status.value_or({}).tenants;
    quotas_.erase(pool.address);
    if (status.ok()) quotas_[pool.address] = {};
    for (const auto& tenant : tenants) quotas_[pool.address][tenant.name] = tenant.quota;
    const std::string name = "pool-" + as_identifier(pool.address);
    const std::uint64_t count = std::min(size / settings_.slice_bytes, most_slices);
    for (std::uint64_t index = 0; index < count; ++index) {
      Device& slice =
          devices.emplace_back(Device{.id = fmt::format("{}-{}", name, index),
                                      .kind = kind::memory,
                                      .model = "Perdure pool",
                                      .enclosure = name,
                                      .bytes = settings_.slice_bytes,
                                      .health = status.ok() ? Health::ok : Health::critical,
                                      .handle = pool.address});
      for (const remote::TenantStatus& tenant : tenants) {
        slice.is_in_use |= tenant.name == pool_name_of(noted(slice.id)) && tenant.leases > 0;
      }
    }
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
    for (Device& device : devices_) noted_[device.id] = device.holder = after.at(device.id);
    for (const Change& change : changes) {
      const Device& device = *std::ranges::find(devices_, change.subject, &Device::id);
      const bool attaches = change.action == Change::Action::attach;
      Status done;
      if (device.kind == kind::drive) done = lend_folder(device.handle, change.object, attaches);
      if (device.kind == kind::memory) done = lend_memory(device.handle, change.object);
      // What has failed can't be cleaned up, and must still be let go.
      if (attaches || !device.has_failed()) PERDURE_TRY(done);
    }
    return {};
  }

  /// Whoever may write to the parent may write to it. Files that a job has left there stay.
  static Status lend_folder(const std::string& parent, const std::string& holder, bool attaches) {
    const std::string path = parent + '/' + holder;
    if (!attaches) {
      (void)real_file_system().remove_directory(path);
      return {};
    }
    const Status made = real_file_system().make_directory(path);
    if (!made.ok()) return made.is(ErrorKind::exists) ? Status() : made;
    struct stat above {};
    if (::stat(parent.c_str(), &above) == 0 && ::chmod(path.c_str(), above.st_mode & 07777) == 0) {
      return {};
    }
    return system_failure("set the mode of", path, errno);
  }

  /// At least a byte, as a quota of 0 is none.
  std::uint64_t share_of(const std::string& address, const std::string& holder) const {
    std::uint64_t bytes = 0;
    for (const Device& device : devices_) {
      if (device.handle == address && device.holder == holder) bytes += device.bytes;
    }
    return std::max<std::uint64_t>(bytes, 1);
  }

  /// What is stored there stays for as long as the system does.
  Status lend_memory(const std::string& address, const std::string& holder) {
    const auto& pool = *std::ranges::find(settings_.pools, address, &remote::PoolContact::address);
    const std::string key = loan_key(address, holder);
    if (!noted("ended " + key).empty()) PERDURE_TRY(erase_share(pool, holder));
    PERDURE_TRY(note(key, holder));
    return remote::set_quota(pool, pool_name_of(holder), share_of(address, holder));
  }

  Status erase_share(const remote::PoolContact& pool, const std::string& holder) {
    const std::string name = pool_name_of(holder);
    PERDURE_ASSIGN(const auto client, remote::Client::connect({{pool.address}, name}, pool.secret));
    const Status erased = status_of(remote::erase_name(*client, /*is_dry_run=*/false));
    if (!erased.is(ErrorKind::not_found)) PERDURE_TRY(erased);
    PERDURE_TRY(remote::set_quota(pool, name, std::nullopt));
    const std::string key = loan_key(pool.address, holder);
    PERDURE_TRY(notes_.write({{key, ""}, {"ended " + key, ""}}));
    noted_.erase(key);
    noted_.erase("ended " + key);
    return {};
  }

  const LocalSettings settings_;
  const DriverContext context_;
  const Notes notes_;
  const std::string host_ = host_name();
  std::vector<Device> cores_;
  std::vector<Device> devices_;
  std::map<std::string, std::string> noted_;
  /// By name, for each pool that answered last time.
  std::map<std::string, std::map<std::string, std::uint64_t>> quotas_;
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
