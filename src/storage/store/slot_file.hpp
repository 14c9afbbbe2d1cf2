#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "storage/format/manifest.hpp"
#include "storage/format/pack.hpp"

namespace perdure {

/// A file in shared memory, mapped whole, that holds one shard at a time:
///
///     header page | data | manifest | a hash for each chunk, filled in later
///
/// Its owner writes it and reuses it; other processes on the node read it. Locks that die with
/// their process keep the two apart. Only the owner's methods aren't thread-safe.
class SlotFile {
 public:
  /// Data starts as far into a page as it does in a pack, so direct I/O needs no copy.
  static constexpr std::uint64_t data_offset = 4096 + pack_header_size;

  /// Large slots that grow in multiples of this get huge pages, where the kernel has them.
  static constexpr std::uint64_t huge_page = 2 * mib;

  enum class Use : std::uint8_t { reading, flushing };

  /// Makes an empty slot that this process owns.
  static Result<std::shared_ptr<SlotFile>> create(const std::string& path);
  /// Opens a published slot. Its contents stay as they are while the result lives.
  static Result<std::shared_ptr<SlotFile>> open(const std::string& path, Use use);

  ~SlotFile();
  SlotFile(const SlotFile&) = delete;
  SlotFile& operator=(const SlotFile&) = delete;

  bool is_this_users() const { return is_this_users_; }
  std::uint64_t size() const { return size_; }
  MutableBytes memory() const { return {memory_, size_}; }

  // For the owner.

  /// Extends the slot with memory that is allocated and faulted in. May move memory().
  Status grow(std::uint64_t size);
  /// Where to keep what pins memory() for a device. It is emptied before that changes.
  std::shared_ptr<void>& pinning() { return pinning_; }
  /// The size of a slot whose data ends at `data_end`, with that manifest after it.
  static std::uint64_t size_for(std::uint64_t data_end, ByteView manifest, std::size_t chunks);
  /// Writes the manifest and the header. Requires that the slot is large enough.
  void finish(std::uint64_t data_end, ByteView manifest, std::size_t chunks);
  /// Empties the slot for reuse, unless someone is reading it. Take its published name away first.
  [[nodiscard]] bool try_reset();

  // For everyone. `path` is for messages.

  /// The manifest, with its hashes if `hashed` comes back true.
  struct Contents {
    Manifest manifest;
    bool hashed = false;
    bool flushed = false;
  };
  Result<Contents> read_contents(std::string_view path) const;
  /// For the owner: what the slot held at its last reset, and still has until it is written.
  Result<Contents> contents_before_reset() const;
  /// Keeps the hashes in `manifest` for later readers. Several may do so at once.
  void store_hashes(const Manifest& manifest);
  /// Notes that the shard is safe on a lower tier.
  void set_flushed();

  /// What can be told about a slot without disturbing it.
  struct State {
    std::uint64_t size = 0;
    bool owned = false;     ///< Its owner is alive.
    bool flushing = false;  ///< An engine is working on it.
    bool flushed = false;
  };
  static Result<State> probe(const std::string& path);

 private:
  SlotFile(Descriptor file, std::string path, bool writable);
  Result<Contents> contents_under(std::byte* header_page, std::string_view path) const;
  Status map(std::uint64_t length);
  void ask_for_huge_pages(std::uint64_t from, std::uint64_t to);

  Descriptor file_;
  std::string first_path_;
  bool writable_;
  bool is_this_users_ = true;
  int huge_page_failures_ = 0;
  std::byte* memory_ = nullptr;
  std::uint64_t mapped_ = 0;
  std::uint64_t size_ = 0;
  std::unique_ptr<std::byte[]> header_before_reset_;
  std::shared_ptr<void> pinning_;
};

}  // namespace perdure
