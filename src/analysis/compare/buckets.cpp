#include "analysis/compare/buckets.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace perdure::analysis {
namespace {

constexpr std::uint64_t most_waiting_bytes = 8 * mib;

}  // namespace

Buckets::Buckets(std::size_t count) : buckets_(count) {
  const char* const named = std::getenv("TMPDIR");
  folder_ = named != nullptr && *named != '\0' ? named : "/tmp";
}

Status Buckets::add(std::size_t bucket, ByteView record) {
  Bucket& into = buckets_[bucket];
  if (buckets_.size() > 1 && !into.waiting.empty() &&
      into.waiting.size() + record.size() > most_waiting_bytes / buckets_.size()) {
    PERDURE_TRY(write_out(into));
  }
  into.waiting.insert(into.waiting.end(), record.begin(), record.end());
  into.size += record.size();
  return {};
}

Result<Bytes> Buckets::take(std::size_t bucket) {
  Bucket taken = std::exchange(buckets_[bucket], {});
  std::size_t filled = taken.waiting.size();
  taken.waiting.resize(taken.size);
  for (Link block = taken.last; block.size > 0;) {
    PERDURE_TRY(transfer(/*is_write=*/false, block.offset + sizeof block, &taken.waiting[filled],
                         block.size));
    filled += block.size;
    PERDURE_TRY(transfer(/*is_write=*/false, block.offset, &block, sizeof block));
  }
  return std::move(taken.waiting);
}

Status Buckets::write_out(Bucket& bucket) {
  if (!file_.valid()) {
    std::string path = folder_ + "/perdure-particles-XXXXXX";
    file_ = Descriptor(::mkostemp(path.data(), O_CLOEXEC));
    if (!file_.valid()) return system_failure("sort particles in", folder_, errno);
    ::unlink(path.c_str());
  }
  PERDURE_TRY(transfer(/*is_write=*/true, file_size_, &bucket.last, sizeof(Link)));
  PERDURE_TRY(transfer(/*is_write=*/true, file_size_ + sizeof(Link), bucket.waiting.data(),
                       bucket.waiting.size()));
  bucket.last = {file_size_, bucket.waiting.size()};
  file_size_ += sizeof(Link) + bucket.waiting.size();
  bucket.waiting.clear();
  return {};
}

Status Buckets::transfer(bool is_write, std::uint64_t offset, void* bytes, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    void* const rest = static_cast<std::byte*>(bytes) + done;
    const auto at = static_cast<off_t>(offset + done);
    const ssize_t count = is_write ? ::pwrite(file_.get(), rest, size - done, at)
                                   : ::pread(file_.get(), rest, size - done, at);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      Error error = system_failure("sort particles in", folder_, count < 0 ? errno : EIO);
      error.message += "; set TMPDIR to a folder with room for both sides";
      return error;
    }
    done += static_cast<std::size_t>(count);
  }
  return {};
}

}  // namespace perdure::analysis
