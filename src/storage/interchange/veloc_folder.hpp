#pragma once

// What a folder holds of VeloC's checkpoints, from the names of its files.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.hpp"

namespace perdure {

/// "NAME-ID-VERSION.dat". The id is a rank's or an independent process's: the name doesn't say.
struct VelocName {
  std::string series;
  std::optional<std::uint32_t> id;  ///< Unset for an aggregated file, which has "agg".
  std::uint64_t version = 0;

  bool operator==(const VelocName&) const = default;
};

std::string to_string(const VelocName& name);
std::optional<VelocName> parse_veloc_name(std::string_view file);

/// What a checksum's file adds to the name of the data's, in newer releases and then in older.
inline constexpr std::string_view veloc_checksum_suffixes[] = {".chksum", ".md5"};

struct VelocFolder {
  std::string path;
  std::string meta;                 ///< Where the checksums and indexes are.
  bool prefers_aggregated = false;  ///< For a version that is there in both forms.
  FileSystem* files = &real_file_system();
};

/// Without a `meta`, it takes the subfolder of that name, or else the folder itself.
VelocFolder make_veloc_folder(std::string path, std::string meta, bool prefers_aggregated);

struct VelocVersion {
  std::set<std::uint32_t> ids;  ///< Of its plain files. Empty if its aggregated file is to be used.
  std::uint32_t ranks_seen = 0;  ///< One above the highest id of any file or checksum.

  bool is_aggregated() const { return ids.empty(); }
};

struct VelocSeries {
  std::string name;
  std::map<std::uint64_t, VelocVersion> versions;

  /// The most of any version.
  std::uint32_t ranks_seen() const;
  /// Whether some version has a plain file for each of those.
  bool has_all_ranks_once() const;
};

struct VelocListing {
  std::map<std::string, VelocSeries> series;
  std::vector<std::string> strangers;  ///< Files that end in ".dat", and have other names.
};

/// Lists the folder, and then `meta` if there is any checkpoint.
Result<VelocListing> list_veloc_folder(const VelocFolder& folder);

}  // namespace perdure
