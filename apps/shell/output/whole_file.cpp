#include "output/whole_file.hpp"

#include <filesystem>

#include "storage/tiers/directory_tier.hpp"

namespace perdure::cli {

Status write_whole_file(const std::string& path, std::string_view text) {
  const std::filesystem::path whole = std::filesystem::absolute(path);
  return make_directory_tier(real_file_system(), whole.parent_path())
      ->put(whole.filename(), bytes_of(text));
}

}  // namespace perdure::cli
