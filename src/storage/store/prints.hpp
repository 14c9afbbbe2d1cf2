#pragma once

// The fingerprints in a store, which outlive their versions' data.

#include <map>
#include <span>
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
    ShardFileName ranks;  ///< As in the name of a pack.
  };

  WriteId write;
  std::vector<File> files;
  std::map<std::uint32_t, std::size_t> file_of_rank;

  bool is_whole() const { return file_of_rank.size() == write.ranks; }
};

/// The writes that have any, oldest first, from one listing of each tier.
Result<std::vector<WriteId>> list_printed_writes(const Store& store, const Series& series);
Result<std::vector<WriteId>> list_printed_writes(Tier& tier, const Series& series);
/// From one listing of each tier. Of several files with a rank, that with the most ranks counts.
Result<PrintedWrite> find_prints(const Store& store, const Series& series, const WriteId& write);
/// The finished files on one tier.
Result<std::vector<ShardFileName>> list_print_files(Tier& tier, const Series& series,
                                                    const WriteId& write);

/// `damaged` if it has other shards than its name says.
Result<std::unique_ptr<PrintFile>> open_prints(const Store& store, const Series& series,
                                               const WriteId& write,
                                               const PrintedWrite::File& file);
/// Reads and checks all of it.
Status check_prints(const Store& store, const Series& series, const WriteId& write,
                    const PrintedWrite::File& file);
/// The bytes of a write's files. Those that can't be opened don't count.
std::uint64_t size_of(const Store& store, const PrintedWrite& printed);

/// Deletes those of a write from one tier, unfinished files too, but for the files named in `keep`.
Status remove_prints(Tier& tier, const Series& series, const WriteId& write,
                     std::span<const ShardFileName> keep = {});

/// The writes before `anchor` that have fingerprints on that tier, and no data there but for
/// `doomed`, which is sorted. Leaves out those of other jobs that are still running.
Result<std::vector<WriteId>> find_outlived_prints(const Store& store, Role role,
                                                  const Series& series, const WriteId& anchor,
                                                  std::span<const WriteId> doomed = {});

}  // namespace perdure
