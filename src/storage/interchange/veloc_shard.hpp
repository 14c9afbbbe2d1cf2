#pragma once

#include <functional>
#include <memory>

#include "storage/interchange/veloc_file.hpp"
#include "storage/interchange/veloc_layout.hpp"
#include "storage/store/shard_source.hpp"

namespace perdure {

/// The attribute of a region of kind `file` that has its base name.
inline constexpr std::string_view file_name_attribute = "file_name";

/// One rank's data in VeloC's files, as a shard whose regions are bytes, named by their ids. Each
/// read is checked against what the file held when it was opened.
class VelocShard final : public ShardSource {
 public:
  /// Reads it all, and compares that with its checksum if it has one. `on_progress` is told what
  /// part is done. The shard is left closed, so that a job's worth of them takes no descriptors.
  static Result<VelocShard> check(const VelocFolder& folder, const VelocLayout& layout,
                                  std::uint32_t id,
                                  const std::function<void(double)>& on_progress = {});
  /// A copy that can be read.
  Result<std::unique_ptr<VelocShard>> open() const;

  bool had_checksum() const { return had_checksum_; }

  const Manifest& manifest() const override { return manifest_; }
  Result<StoredChunk> read_stored(std::size_t index, Bytes& buffer) override;
  Result<ByteView> read_chunk(std::size_t index, Bytes& buffer) override;

 private:
  FileSystem* files_ = nullptr;
  std::string path_;
  Manifest manifest_;
  bool had_checksum_ = false;
  VelocFile file_;
};

}  // namespace perdure
