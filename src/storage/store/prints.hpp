#pragma once

// The fingerprints in a store, which outlive their versions' data.

#include <map>
#include <string>
#include <vector>

#include "storage/fingerprint/print_file.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// Where the fingerprints of one write are.
struct PrintedWrite {
  struct File {
    Role role = Role::persistent;
    std::string key;
  };

  WriteId write;
  std::vector<File> files;
  std::map<std::uint32_t, std::size_t> file_of_rank;

  bool is_whole() const { return file_of_rank.size() == write.ranks; }
};

/// The writes that have any, oldest first, from one listing of each tier.
Result<std::vector<WriteId>> list_printed_writes(const Store& store, const Series& series);
/// From one listing of each tier.
Result<PrintedWrite> find_prints(const Store& store, const Series& series, const WriteId& write);

}  // namespace perdure
