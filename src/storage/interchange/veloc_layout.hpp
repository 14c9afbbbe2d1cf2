#pragma once

// Where the shards of one of VeloC's versions are, and whether all of them are there.

#include "storage/interchange/veloc_folder.hpp"

namespace perdure {

/// How many ranks a version should have, which only an aggregated file's index records.
struct ExpectedRanks {
  std::uint32_t count = 0;  ///< 0 if nothing is known.
  bool is_certain = false;  ///< The user has said so, which also overrules an index.
};

struct VelocLayout {
  std::string series;
  std::uint64_t version = 0;
  std::uint32_t ranks = 0;
  /// For an aggregated file: where each rank starts, and then where the last one ends.
  std::vector<std::uint64_t> bounds;
  bool is_indexed = false;  ///< An index bears out `ranks`.
  std::string remark;       ///< Why there is an index that wasn't used.
  /// The next higher versions, which in file mode may have overwritten this one's files.
  std::vector<std::uint64_t> successors;
};

/// The layout of a version's plain files, each on its own.
VelocLayout lay_out_singly(const VelocSeries& series, std::uint64_t version);

/// The layout of a job's version. One that lacks an expected rank is `damaged`. An aggregated file
/// may have more ranks than expected, or, by its index, fewer.
Result<VelocLayout> lay_out_job(const VelocFolder& folder, const VelocSeries& series,
                                std::uint64_t version, ExpectedRanks expected);

Bytes encode(const VelocLayout& layout);
VelocLayout decode_veloc_layout(ByteView bytes);

}  // namespace perdure
