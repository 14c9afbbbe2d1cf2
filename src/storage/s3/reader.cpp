#include "storage/s3/reader.hpp"

#include <algorithm>
#include <array>

namespace perdure::s3 {
namespace {

/// An object up to this size takes one request, and so is read whole even if it is being replaced.
constexpr std::size_t start_size = 64 * kib;

/// Notices reads that follow each other, also a little out of order as those of several threads
/// do, and says what will come next. The longer the run, the further it looks.
class Run {
 public:
  struct Range {
    std::uint64_t offset = 0;
    std::uint64_t end = 0;
  };

  Range after(Range read) {
    const bool follows = std::ranges::any_of(
        recent_, [&](const Range& earlier) { return earlier.end == read.offset; });
    const bool is_far = read.offset > foreseen_ || read.end + ReadAhead::most_bytes < foreseen_;
    recent_[count_++ % recent_.size()] = read;
    length_ = follows ? std::min(length_ + read.end - read.offset, most_ahead) : length_ / 2;
    foreseen_ = is_far && !follows ? read.end : std::max(foreseen_, read.end);
    // In steps of some size, since each costs a request.
    const std::uint64_t until = read.end + length_;
    if (!follows || length_ < least_run || until < foreseen_ + length_ / 4) return {};
    return {std::exchange(foreseen_, until), until};
  }

  void foresee(std::uint64_t end) { foreseen_ = std::max(foreseen_, end); }

 private:
  static constexpr std::uint64_t least_run = 16 * kib;
  static constexpr std::uint64_t most_ahead = ReadAhead::most_bytes * 3 / 4;

  std::array<Range, 16> recent_{};
  std::size_t count_ = 0;
  std::uint64_t length_ = 0;
  std::uint64_t foreseen_ = 0;
};

class Reader final : public ObjectReader {
 public:
  Reader(std::shared_ptr<ReadAhead> ahead, Object object, std::string path)
      : ahead_(std::move(ahead)), object_(std::move(object)), path_(std::move(path)) {}
  ~Reader() override { ahead_->forget(object_); }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  std::uint64_t size() const override { return object_.size; }

  Status read(std::uint64_t offset, MutableBytes into) override {
    return without_exceptions([&]() -> Status {
      if (into.empty()) return {};
      if (offset > size() || into.size() > size() - offset) {
        return Error{ErrorKind::damaged, path_ + " is damaged: it is cut short", path_};
      }
      const std::uint64_t end = offset + into.size();
      std::unique_lock lock(mutex_);
      const Run::Range next = run_.after({offset, end});
      lock.unlock();
      expect(next.offset, next.end);

      const std::uint64_t known = std::clamp<std::uint64_t>(object_.start.size(), offset, end);
      if (known > offset) std::copy_n(&object_.start[offset], known - offset, into.data());
      return ahead_->read(object_, known, into.subspan(known - offset));
    });
  }

  void prefetch(std::uint64_t offset, std::uint64_t length) override {
    if (offset >= size()) return;
    const std::uint64_t end = offset + std::min(length, size() - offset);
    (void)without_exceptions([&] {
      expect(offset, end);
      const std::lock_guard lock(mutex_);
      run_.foresee(end);
      return Status{};
    });
  }

 private:
  void expect(std::uint64_t offset, std::uint64_t end) {
    offset = std::max<std::uint64_t>(offset, object_.start.size());
    end = std::min(end, size());
    if (offset < end) ahead_->expect(object_, offset, end - offset);
  }

  std::shared_ptr<ReadAhead> ahead_;
  Object object_;
  std::string path_;
  std::mutex mutex_;
  Run run_;
};

}  // namespace

Result<std::unique_ptr<ObjectReader>> open_reader(Client& client, std::shared_ptr<ReadAhead> ahead,
                                                  const std::string& key) {
  PERDURE_ASSIGN(Object object, find_object(client, key, start_size));
  return std::make_unique<Reader>(std::move(ahead), std::move(object), client.locate(key));
}

}  // namespace perdure::s3
