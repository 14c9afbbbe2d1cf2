#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host.hpp"
#include "base/settings.hpp"
#include "checkpoint/staging/leftovers.hpp"
#include "doctor/folder_probe.hpp"
#include "doctor/kernel_probe.hpp"
#include "memory/classes/classify.hpp"
#include "net/listen_plan.hpp"
#include "net/transport.hpp"

namespace perdure::cli {

struct TierDiagnosis {
  Role role = Role::persistent;  ///< `first_named` for each named tier.
  std::string name;
  std::string path;
  Level level = Level::none;
  FolderProbe probe;
};

/// A bucket has none, and pools tell only those whose name they know.
bool has_known_size(const TierDiagnosis& tier);

struct ModuleDiagnosis {
  std::string name;
  std::string path;
  bool loads = false;
  bool observes = false;
  std::optional<std::string> transform;  ///< As manifests record it.
};

struct Leftover {
  StagingFolder folder;
  std::string advice;
};

struct Diagnosis {
  std::vector<SettingOrigin> settings;  ///< Empty if they don't load.
  std::vector<TierDiagnosis> tiers;
  std::vector<ModuleDiagnosis> modules;
  std::optional<net::ListenPlan> listen;
  std::optional<net::TransportForecast> transport;
  std::vector<KernelFeature> kernel;
  std::string_view simd;
  MemoryFacts memory;
  Result<std::vector<classes::MemoryClass>> memory_classes = Error{};
  std::optional<std::string> daemon;
  std::optional<std::string> mpi_launcher;
  std::vector<Leftover> leftovers;
  std::vector<std::string> warnings;
  std::vector<std::string> problems;  ///< Each would stop checkpoints.
};

/// Looks at this node as a job with these settings would find it, and leaves it as it was.
Diagnosis diagnose(const SettingsSources& sources);

}  // namespace perdure::cli
