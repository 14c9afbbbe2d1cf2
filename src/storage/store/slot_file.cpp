#include "storage/store/slot_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/posix_file.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {
namespace {

// Debian 12's headers lack these: Linux 5.14 and 6.1.
constexpr int populate_write_advice = 23;
constexpr int collapse_advice = 25;

constexpr std::uint64_t page = 4096;
constexpr int most_huge_page_failures = 8;

// The header page holds an envelope that locates the manifest, and two flags that change later.
constexpr std::size_t header_size = envelope_overhead + 3 * sizeof(std::uint64_t) + sizeof(Hash);
constexpr std::size_t hashed_flag = 2048;
constexpr std::size_t flushed_flag = hashed_flag + sizeof(std::uint64_t);
constexpr std::uint64_t flag_set = 0x5345'5453'4554'2121;

/// Each lock is one byte of the file, and lasts until the file is closed or its process dies.
enum class Lock : off_t { owner, reader, flusher };

struct flock range_of(Lock lock, short type) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(lock);
  range.l_len = 1;
  return range;
}

Status take(const Descriptor& file, Lock lock, const std::string& path) {
  struct flock range = range_of(lock, F_RDLCK);
  if (::fcntl(file.get(), F_OFD_SETLK, &range) != 0) return system_failure("lock", path, errno);
  return {};
}

bool is_taken(const Descriptor& file, Lock lock) {
  struct flock range = range_of(lock, F_WRLCK);
  return ::fcntl(file.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

std::atomic_ref<std::uint64_t> word_at(std::byte* memory, std::size_t offset) {
  return std::atomic_ref(*reinterpret_cast<std::uint64_t*>(memory + offset));
}

int allocate(const Descriptor& file, std::uint64_t offset, std::uint64_t size) {
  while (::fallocate(file.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(size)) != 0) {
    if (errno != EINTR) return errno == EOPNOTSUPP ? 0 : errno;
  }
  return 0;
}

struct Header {
  std::uint64_t manifest_offset = 0;
  std::uint64_t manifest_size = 0;
  std::uint64_t chunks = 0;
  Hash manifest_hash;

  std::uint64_t table_offset() const { return round_up(manifest_offset + manifest_size, 8); }
  std::uint64_t end() const { return table_offset() + chunks * sizeof(Hash); }
};

Result<Header> read_header(const std::byte* header_page, ByteView slot, std::string_view path) {
  if (slot.size() < page) return damage(path, "it is cut short");
  PERDURE_ASSIGN(const ByteView payload,
                 open_envelope(magic::slot, {header_page, header_size}, path));
  Decoder in(payload);
  const Header header{in.fixed64(), in.fixed64(), in.fixed64(), in.hash()};
  if (std::max({header.manifest_offset, header.manifest_size, header.chunks}) > slot.size() ||
      header.end() > slot.size()) {
    return damage(path, "it is cut short");
  }
  return header;
}

}  // namespace

SlotFile::SlotFile(Descriptor file, std::string path, bool writable)
    : file_(std::move(file)), first_path_(std::move(path)), writable_(writable) {}

SlotFile::~SlotFile() {
  pinning_.reset();
  if (memory_ != nullptr) ::munmap(memory_, mapped_);
  // A forked child shares the locks, and would keep them after the close.
  struct flock all = range_of(Lock::owner, F_UNLCK);
  all.l_len = 0;
  ::fcntl(file_.get(), F_OFD_SETLK, &all);
}

Result<std::shared_ptr<SlotFile>> SlotFile::create(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file.valid()) return system_failure("create", path, errno);
  PERDURE_TRY(take(file, Lock::owner, path));
  std::shared_ptr<SlotFile> slot(new SlotFile(std::move(file), path, /*writable=*/true));
  slot->header_before_reset_ = std::make_unique<std::byte[]>(page);
  return slot;
}

Result<std::shared_ptr<SlotFile>> SlotFile::open(const std::string& path, Use use) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  const bool writable = file.valid();
  if (!writable) file = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return system_failure("open", path, errno);
  PERDURE_TRY(take(file, Lock::reader, path));
  if (use == Use::flushing) PERDURE_TRY(take(file, Lock::flusher, path));

  // The owner takes the name away and then looks for readers, so one of the two sees the other.
  struct stat opened {};
  struct stat named {};
  if (::fstat(file.get(), &opened) != 0 || ::stat(path.c_str(), &named) != 0) {
    return system_failure("open", path, errno);
  }
  if (opened.st_ino != named.st_ino) return system_failure("open", path, ENOENT);

  std::shared_ptr<SlotFile> slot(new SlotFile(std::move(file), path, writable));
  slot->is_this_users_ = opened.st_uid == ::geteuid();
  slot->size_ = static_cast<std::uint64_t>(opened.st_size);
  PERDURE_TRY(slot->map(round_up(slot->size_ + 1, page)));
  return slot;
}

/// Huge pages need an address that is aligned as they are, so this reserves more and trims it.
Status SlotFile::map(std::uint64_t length) {
  void* reserved = ::mmap(nullptr, length + huge_page, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved == MAP_FAILED) return system_failure("map", first_path_, errno);
  const auto address = reinterpret_cast<std::uintptr_t>(reserved);
  const std::size_t slack = round_up(address, huge_page) - address;
  std::byte* start = static_cast<std::byte*>(reserved) + slack;
  if (::mmap(start, length, writable_ ? PROT_READ | PROT_WRITE : PROT_READ, MAP_SHARED | MAP_FIXED,
             file_.get(), 0) == MAP_FAILED) {
    const int cause = errno;
    ::munmap(reserved, length + huge_page);
    return system_failure("map", first_path_, cause);
  }
  if (slack > 0) ::munmap(reserved, slack);
  ::munmap(start + length, huge_page - slack);
  ::madvise(start, length, MADV_DONTFORK);
  ::madvise(start, length, MADV_DONTDUMP);

  if (memory_ != nullptr) ::munmap(memory_, mapped_);
  memory_ = start;
  mapped_ = length;
  return {};
}

Status SlotFile::grow(std::uint64_t size) {
  size = round_up(size, page);
  if (size <= size_) return {};
  PERDURE_TRY(check_file_size_limit(size, first_path_));
  pinning_.reset();
  std::uint64_t unfaulted = size_;
  if (size > mapped_) {
    // Room to grow costs only addresses, though `ulimit -v` may deny even those.
    if (!map(round_up(4 * size, huge_page)).ok()) PERDURE_TRY(map(size));
    unfaulted = 0;
  }

  // Allocate before touching: a touch that finds tmpfs full raises SIGBUS.
  int cause = ::ftruncate(file_.get(), static_cast<off_t>(size)) == 0 ? 0 : errno;
  if (cause == 0) {
    ask_for_huge_pages(size_, size);
    cause = allocate(file_, size_, size - size_);
  }
  if (cause != 0) {
    [[maybe_unused]] const int undone = ::ftruncate(file_.get(), static_cast<off_t>(size_));
    return system_failure("allocate shared memory for", first_path_, cause);
  }
  if (::madvise(memory_ + unfaulted, size - unfaulted, populate_write_advice) != 0) {
    for (std::uint64_t offset = unfaulted; offset < size; offset += page) {
      word_at(memory_, offset).fetch_or(0, std::memory_order_relaxed);
    }
  }
  size_ = size;
  return {};
}

/// Collapsing an extent that has one page in it makes a huge page, even where tmpfs is mounted
/// without them. That is several times faster to allocate, and a hundred times faster to map.
void SlotFile::ask_for_huge_pages(std::uint64_t from, std::uint64_t to) {
  for (std::uint64_t offset = round_up(from, huge_page);
       offset + huge_page <= to && huge_page_failures_ < most_huge_page_failures;
       offset += huge_page) {
    if (allocate(file_, offset, page) != 0) return;
    memory_[offset] = std::byte{0};
    const bool collapsed = ::madvise(memory_ + offset, huge_page, collapse_advice) == 0;
    huge_page_failures_ = collapsed ? 0 : huge_page_failures_ + 1;
  }
}

std::uint64_t SlotFile::size_for(std::uint64_t data_end, ByteView manifest, std::size_t chunks) {
  return Header{data_end, manifest.size(), chunks}.end();
}

void SlotFile::finish(std::uint64_t data_end, ByteView manifest, std::size_t chunks) {
  std::memcpy(memory_ + data_end, manifest.data(), manifest.size());
  Encoder out;
  out.fixed64(data_end);
  out.fixed64(manifest.size());
  out.fixed64(chunks);
  out.hash(hash_bytes(manifest));
  const Bytes header = seal_envelope(magic::slot, out.bytes());
  std::memcpy(memory_, header.data(), header.size());
}

bool SlotFile::try_reset() {
  if (is_taken(file_, Lock::reader)) return false;
  if (size_ < page) return true;
  std::memcpy(header_before_reset_.get(), memory_, page);
  std::memset(memory_, 0, page);
  return true;
}

Result<SlotFile::Contents> SlotFile::read_contents(std::string_view path) const {
  return contents_under(memory_, path);
}

Result<SlotFile::Contents> SlotFile::contents_before_reset() const {
  return contents_under(header_before_reset_.get(), first_path_);
}

Result<SlotFile::Contents> SlotFile::contents_under(std::byte* header_page,
                                                    std::string_view path) const {
  PERDURE_ASSIGN(const Header header, read_header(header_page, memory(), path));
  const ByteView encoded = memory().subspan(header.manifest_offset, header.manifest_size);
  if (hash_bytes(encoded) != header.manifest_hash) {
    return damage(path, "its manifest fails its checksum");
  }
  Contents contents;
  PERDURE_ASSIGN(contents.manifest, decode_manifest(encoded, path));
  if (contents.manifest.chunks.size() != header.chunks) {
    return damage(path, "its header contradicts its manifest");
  }
  contents.hashed = word_at(header_page, hashed_flag).load(std::memory_order_acquire) != 0;
  contents.flushed = word_at(header_page, flushed_flag).load() == flag_set;
  std::size_t entry = header.table_offset();
  for (Chunk& chunk : contents.manifest.chunks) {
    if (contents.hashed && chunk.is_own()) {
      chunk.raw_hash =
          chunk.stored_hash = {word_at(memory_, entry).load(std::memory_order_relaxed),
                               word_at(memory_, entry + 8).load(std::memory_order_relaxed)};
    }
    entry += sizeof(Hash);
  }
  return contents;
}

void SlotFile::store_hashes(const Manifest& manifest) {
  const Result<Header> header = read_header(memory_, memory(), first_path_);
  if (!writable_ || !header.ok() || header->chunks != manifest.chunks.size()) return;
  // The first hashes stand: later ones could be of bytes that have been damaged since.
  if (word_at(memory_, hashed_flag).load(std::memory_order_acquire) != 0) return;
  std::size_t entry = header->table_offset();
  for (const Chunk& chunk : manifest.chunks) {
    word_at(memory_, entry).store(chunk.raw_hash.low, std::memory_order_relaxed);
    word_at(memory_, entry + 8).store(chunk.raw_hash.high, std::memory_order_relaxed);
    entry += sizeof(Hash);
  }
  word_at(memory_, hashed_flag).store(flag_set, std::memory_order_release);
}

void SlotFile::set_flushed() {
  if (writable_ && size_ >= page) word_at(memory_, flushed_flag).store(flag_set);
}

Result<SlotFile::State> SlotFile::probe(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file.valid() || ::fstat(file.get(), &status) != 0) {
    return system_failure("open", path, errno);
  }
  std::uint64_t flushed = 0;
  const bool has_flag = ::pread(file.get(), &flushed, sizeof flushed, flushed_flag) > 0;
  return State{static_cast<std::uint64_t>(status.st_size), is_taken(file, Lock::owner),
               is_taken(file, Lock::flusher), has_flag && flushed == flag_set};
}

}  // namespace perdure
