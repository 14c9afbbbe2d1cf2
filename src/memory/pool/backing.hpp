#pragma once

#include "base/descriptor.hpp"
#include "memory/pool/server.hpp"
#include "storage/remote/extents.hpp"

namespace perdure::pool {

/// What a pool lends, as one mapped file. Of a sparse one, it holds only the extents in use.
/// Thread-safe.
class Backing {
 public:
  /// It refuses a file or device that holds anything but an earlier pool, unless told to overwrite.
  /// Only a device can do without a size. A file is left as it was if the size is refused.
  static Result<std::unique_ptr<Backing>> open(const Source& source, std::uint64_t least_size);
  Backing(const Backing&) = delete;
  Backing& operator=(const Backing&) = delete;
  ~Backing();

  /// The offsets that could be lent.
  remote::Extent span() const { return {start_, mapped_.size() - start_}; }
  std::string describe() const;

  /// Takes the memory from the host, as zeros, so that no later access can fail. A failure takes
  /// none.
  Status take(const remote::Extent& extent);
  void zero(const remote::Extent& extent);
  void give_back(const remote::Extent& extent);

  std::byte* at(std::uint64_t offset) const { return mapped_.data() + offset; }
  int descriptor() const { return file_.get(); }
  /// Of the offset and size of a mapping.
  std::uint64_t alignment() const { return alignment_; }

 private:
  explicit Backing(Source source);

  Status open_memory(std::uint64_t least_size);
  Status open_path(std::uint64_t least_size);
  Status open_device(std::uint64_t device);
  Status open_file(std::uint64_t present_size, std::uint64_t present_room,
                   std::uint64_t least_size);
  Status map(std::uint64_t wanted, std::uint64_t least);
  Status check_overwritable(ByteView start) const;
  Status check_room(std::uint64_t size) const;
  bool punch_hole(const remote::Extent& extent);

  const Source source_;
  Descriptor file_;
  MutableBytes mapped_;
  std::uint64_t alignment_;
  std::uint64_t start_ = 0;  ///< Before it lies the mark of a pool.
  bool is_device_ = false;
  std::string owned_path_;  ///< What is deleted at the end: the file, and never a link to it.
};

}  // namespace perdure::pool
