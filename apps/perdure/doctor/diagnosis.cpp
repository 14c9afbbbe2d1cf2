#include "doctor/diagnosis.hpp"

#include <algorithm>

#include "base/location.hpp"
#include "base/units.hpp"
#include "checkpoint/engine/daemon_launch.hpp"
#include "doctor/bucket_probe.hpp"
#include "kernels/copy.hpp"
#include "output/phrases.hpp"
#include "system/programs.hpp"

namespace perdure::cli {
namespace {

/// Where a container's default shared memory, 64 MiB, gets a warning.
constexpr std::uint64_t little_space = 256 * mib;

void add_tier(Diagnosis& diagnosis, const Settings& settings, Role role, const TierSettings& tier) {
  if (tier.path.empty()) return;
  FolderProbe probe = is_s3_url(tier.path)     ? probe_bucket(tier.path, settings.timeout)
                      : is_pool_url(tier.path) ? probe_pool(tier.path, settings.timeout)
                                               : probe_folder(tier.path);
  Level level = tier.shared ? Level::durable : Level::local;
  if (role == Role::staging || probe.volume.in_memory) level = Level::staged;
  diagnosis.tiers.push_back({role, tier.name, tier.path, level, std::move(probe)});
}

/// The setting that names it.
std::string key_of(const TierDiagnosis& tier) {
  if (tier.role == Role::first_named) return fmt::format("tier.{}.path", tier.name);
  return tier.role == Role::staging ? "staging_dir" : tier.name;
}

void judge_tier(Diagnosis& diagnosis, const TierDiagnosis& tier) {
  const FolderProbe& probe = tier.probe;
  const std::string key = key_of(tier);
  if (tier.role == Role::staging && (probe.failure || !probe.exists)) {
    diagnosis.warnings.push_back(fmt::format(
        "staging: {}; checkpoints will block for longer, so set staging_dir to a folder in RAM",
        probe.failure ? probe.failure->message : tier.path + " does not exist"));
  } else if (probe.failure) {
    diagnosis.problems.push_back(
        fmt::format("{} tier: {}; put that right, or set {} to another place", tier.name,
                    probe.failure->message, key));
  } else if (has_known_size(tier) && probe.volume.free_bytes < little_space) {
    diagnosis.warnings.push_back(
        fmt::format("{} has only {} free; make room, or set {} to another folder", tier.path,
                    format_size(probe.volume.free_bytes), key));
  }
  if (tier.role == Role::staging && probe.exists && !probe.failure && !probe.volume.in_memory) {
    diagnosis.warnings.push_back(fmt::format(
        "staging_dir {} is not in RAM, so checkpoints will block for longer", tier.path));
  }
  if (&tier == &diagnosis.tiers.back() && probe.volume.in_memory) {
    diagnosis.warnings.push_back(fmt::format(
        "{} is in RAM, so no checkpoint will survive a reboot; set persistent to a folder on disk",
        tier.path));
  }
}

void add_tiers(Diagnosis& diagnosis, const Settings& settings) {
  add_tier(diagnosis, settings, Role::staging, {"staging", settings.staging_dir});
  add_tier(diagnosis, settings, Role::scratch, {"scratch", settings.scratch});
  for (const TierSettings& tier : settings.tiers) {
    add_tier(diagnosis, settings, Role::first_named, tier);
  }
  add_tier(diagnosis, settings, Role::persistent,
           {.name = "persistent", .path = settings.persistent, .shared = true});
  const bool scratch_is_staging = std::ranges::any_of(diagnosis.tiers, [](const auto& tier) {
    return tier.role == Role::scratch && tier.probe.volume.in_memory;
  });
  if (scratch_is_staging) {
    std::erase_if(diagnosis.tiers, [](const auto& tier) { return tier.role == Role::staging; });
  }
  for (const TierDiagnosis& tier : diagnosis.tiers) judge_tier(diagnosis, tier);

  if (!diagnosis.problems.empty()) return;
  // That there is no store yet is no problem: the first job makes it.
  const auto address = locate_store(settings, {}, IfMissing::fail);
  if (!address.ok() && !address.is(ErrorKind::not_found)) {
    diagnosis.problems.push_back(address.error().message);
  }
}

void add_modules(Diagnosis& diagnosis, const Settings& settings) {
  for (const ModuleSettings& one : settings.modules) {
    ModuleDiagnosis& module = diagnosis.modules.emplace_back(ModuleDiagnosis{one.name, one.path});
    const auto loaded = Modules::load({&one, 1});
    if (!loaded.ok()) {
      diagnosis.problems.push_back(loaded.error().message);
      continue;
    }
    module.loads = true;
    module.observes = (*loaded)->has_observers();
    if ((*loaded)->transforms().empty()) continue;
    module.transform = (*loaded)->transforms().front();
    Bytes buffer;
    const auto tried = (*loaded)->transform(bytes_of("A module must give this back."), buffer);
    if (!tried.ok()) diagnosis.problems.push_back(tried.error().message);
  }
  if (!std::ranges::all_of(diagnosis.modules, &ModuleDiagnosis::loads)) return;
  const auto together = Modules::load(settings.modules);
  if (!together.ok()) diagnosis.problems.push_back(together.error().message);
}

void add_network(Diagnosis& diagnosis, const Settings& settings) {
  const bool is_off = settings.redundancy == Scheme{} || settings.ec_interval < Duration::zero();
  const auto report = [&](const Error& error, bool was_asked_for) {
    (was_asked_for && !is_off ? diagnosis.problems : diagnosis.warnings).push_back(error.message);
  };
  const auto plan = net::plan_listening(settings.listen);
  if (!plan.ok()) return report(plan.error(), !settings.listen.empty());
  diagnosis.listen = *plan;
  const auto forecast = net::forecast_transport(settings.transport, plan->advertised);
  if (!forecast.ok()) return report(forecast.error(), true);
  diagnosis.transport = *forecast;
  if (forecast->route == net::Route::ucx_over_tcp) {
    diagnosis.warnings.emplace_back(
        "without RDMA, UCX is no faster than TCP, and opens ports that the job's secret doesn't "
        "guard; set transport = auto");
  }
}

void add_daemon(Diagnosis& diagnosis, const Settings& settings) {
  const Result<std::string> daemon = find_daemon_program(settings);
  if (daemon.ok()) {
    diagnosis.daemon = *daemon;
  } else if (settings.mode == Mode::async) {
    diagnosis.warnings.push_back(fmt::format(
        "without perdured, a flush stops if its job is killed: {}", daemon.error().message));
  }
}

/// A URL is taken on trust: it may need another server or secret than the one that is set now.
bool is_where_it_was(const StagingFolder& folder, const Settings& settings) {
  if (is_tier_url(folder.store)) return true;
  const Settings of_its_store{.persistent = folder.store, .staging_dir = settings.staging_dir};
  const auto address = locate_store(of_its_store, {}, IfMissing::fail);
  return address.ok() && address->staging == folder.path;
}

std::string advise(const StagingFolder& folder, const Settings& settings) {
  if (folder.in_use) return "a running job is using it";
  if (is_where_it_was(folder, settings)) {
    const bool is_default = settings.staging_dir == Settings().staging_dir;
    std::string advice = fmt::format(
        "`perdure flush {}{}` saves what it holds, and frees it", shell_word(folder.store),
        is_default ? "" : " --set " + shell_word("staging_dir=" + settings.staging_dir));
    // They then hold another store, or none, and no flush finds this folder.
    if (is_pool_url(folder.store)) {
      advice += fmt::format("; if its pools have been restarted since, `rm -r {}`",
                            shell_word(folder.path));
    }
    return advice;
  }
  return fmt::format(
      "its store is no longer at {}: if that has moved, run `perdure flush` on it; if it was "
      "deleted, `rm -r {}`",
      folder.store.empty() ? "a known place" : folder.store, shell_word(folder.path));
}

}  // namespace

bool has_known_size(const TierDiagnosis& tier) {
  return !is_tier_url(tier.path) || tier.probe.volume.total_bytes != 0;
}

Diagnosis diagnose(const SettingsSources& sources) {
  Diagnosis diagnosis{
      .simd = simd_target_name(), .memory = memory_facts(), .mpi_launcher = find_mpi_launcher()};
  Settings settings;
  if (const auto loaded = load_settings(sources); loaded.ok()) {
    settings = loaded->settings;
    diagnosis.settings = loaded->origins;
    diagnosis.warnings = loaded->warnings;
    add_tiers(diagnosis, settings);
    add_modules(diagnosis, settings);
    add_network(diagnosis, settings);
  } else {
    diagnosis.problems.push_back(loaded.error().message);
  }
  diagnosis.kernel = probe_kernel(nearest_existing(
      diagnosis.tiers.empty() ? settings.staging_dir : diagnosis.tiers.front().path));
  diagnosis.memory_classes = classes::find_classes();
  add_daemon(diagnosis, settings);
  for (const StagingFolder& folder : list_staging_folders(settings.staging_dir)) {
    diagnosis.leftovers.push_back({folder, advise(folder, settings)});
  }
  return diagnosis;
}

}  // namespace perdure::cli
