#include "analysis/compare/buckets.hpp"

#include <utility>

#include "base/posix_file.hpp"

namespace perdure::analysis {
namespace {

constexpr std::uint64_t most_waiting_bytes = 8 * mib;

}  // namespace

Status Buckets::add(std::size_t bucket, ByteView record) {
  Bucket& into = buckets_[bucket];
  if (buckets_.size() > 1 && !into.waiting.empty() &&
      into.waiting.size() + record.size() > most_waiting_bytes / buckets_.size()) {
    if (const Status written = write_out(into); !written.ok()) {
      Error error = written.error().within("cannot sort particles");
      error.message += "; set TMPDIR to a folder with room for both sides";
      return error;
    }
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
    PERDURE_TRY(read_back(block.offset + sizeof block,
                          MutableBytes(taken.waiting).subspan(filled, block.size)));
    filled += block.size;
    PERDURE_TRY(read_back(block.offset, std::as_writable_bytes(std::span(&block, 1))));
  }
  return std::move(taken.waiting);
}

Status Buckets::write_out(Bucket& bucket) {
  if (!file_) {
    PERDURE_ASSIGN(file_, create_nameless_file("/tmp"));
  }
  PERDURE_TRY(file_->write_at(file_size_, std::as_bytes(std::span(&bucket.last, 1))));
  PERDURE_TRY(file_->write_at(file_size_ + sizeof(Link), bucket.waiting));
  bucket.last = {file_size_, bucket.waiting.size()};
  file_size_ += sizeof(Link) + bucket.waiting.size();
  bucket.waiting.clear();
  return {};
}

Status Buckets::read_back(std::uint64_t offset, MutableBytes into) {
  PERDURE_ASSIGN(const std::size_t count, file_->read_at(offset, into));
  if (count == into.size()) return {};
  return Error{ErrorKind::io, "cannot sort particles: their temporary file has been cut short"};
}

}  // namespace perdure::analysis
