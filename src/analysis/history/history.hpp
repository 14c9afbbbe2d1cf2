#pragma once

// What one run left, version by version: in a store, a file of fingerprints or a file of arrays.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/history/field.hpp"
#include "storage/format/names.hpp"
#include "storage/format/typing.hpp"

namespace perdure {
struct ArrayFile;
class PrintFile;
class Store;
}  // namespace perdure

namespace perdure::analysis {

/// One rank's regions at one version.
struct ShardParts {
  std::uint32_t rank = 0;
  std::vector<Part> parts;  ///< With no `start` yet.
};

/// One version, before its ranks' regions are joined into fields.
struct Snapshot {
  std::uint32_t ranks = 1;
  std::vector<ShardParts> shards;  ///< In the order of the ranks.
  std::vector<Field> whole;        ///< Those that need no joining, as in a file of arrays.
};

struct HistoryOptions {
  Typing typing;
  ReadMeter meter;  ///< May be null.
};

class History {
 public:
  virtual ~History() = default;

  /// Sorted. A file of arrays has one series, with no name, and one version, 0.
  virtual Result<std::vector<Series>> series() = 0;
  /// Those whose data or fingerprints are whole, in rising order.
  virtual Result<std::vector<std::uint64_t>> versions(const Series& series) = 0;
  /// The last such write of that version. It reads no data, and the history must outlive it.
  virtual Result<Snapshot> open(const Series& series, std::uint64_t version) = 0;
};

std::unique_ptr<History> history_of(std::shared_ptr<const Store> store, HistoryOptions options);
std::unique_ptr<History> history_of(ArrayFile file, Typing typing = {});
/// `source`, which may be null, is what they were taken of. Its data is used only where it still
/// has the hashes that they record.
std::unique_ptr<History> history_of(std::shared_ptr<const PrintFile> prints,
                                    std::unique_ptr<History> source, HistoryOptions options);

/// One shard of a store, with whatever data and fingerprints it has.
Result<ShardParts> open_shard_parts(std::shared_ptr<const Store> store, const ShardId& shard,
                                    const HistoryOptions& options);

/// The data of one write, without regard to its fingerprints.
Result<Snapshot> open_data(std::shared_ptr<const Store> store, const Series& series,
                           const WriteId& write, const HistoryOptions& options);

/// Gives the untyped regions of `to` the types that were given to their namesakes in `from`, so
/// that one side's `dtype` doesn't make equal bytes differ.
void lend_types(const Snapshot& from, Snapshot& to);

struct JoinOptions {
  /// Regions of particles' ids. Each is joined as a list, and so are those that go with it.
  std::vector<std::string> ids;
  /// A region of which every rank has its own becomes one field, if all have the same bytes.
  bool merge_copies = false;
};

/// Boxes that fill their array, and lists, become one field each. Other regions stay one for each
/// rank. Elements with no type become bytes, along one more axis. Sorted by rank, and then by name.
Result<std::vector<Field>> join(Snapshot snapshot, const JoinOptions& options);

}  // namespace perdure::analysis
