#include "storage/arrays/zip_members.hpp"

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <mutex>

#include "base/posix_file.hpp"
#include "base/text.hpp"
#include "storage/arrays/crc32.hpp"

namespace perdure::arrays {

/// One temporary file for all members of an archive, since descriptors are scarce.
class InflatedSpace {
 public:
  struct Place {
    File* file = nullptr;
    std::uint64_t offset = 0;
  };
  using Filler = std::function<Status(const Place& place)>;

  /// Has `fill` write `size` bytes at a new place.
  Result<Place> add(std::uint64_t size, const Filler& fill) {
    const std::lock_guard lock(mutex_);
    if (!file_) PERDURE_TRY(create());
    const Place place{file_.get(), end_};
    PERDURE_TRY(fill(place));
    end_ += size;
    return place;
  }

  [[nodiscard]] static Error with_advice(Error error) {
    error.message += "; compressed arrays are unpacked there, so set TMPDIR to a folder with room";
    return error;
  }

 private:
  Status create() {
    auto file = create_nameless_file("/var/tmp");  // /tmp is often in RAM.
    if (!file.ok()) return with_advice(file.error());
    file_ = *std::move(file);
    return {};
  }

  std::mutex mutex_;
  std::unique_ptr<File> file_;
  std::uint64_t end_ = 0;
};

namespace {

constexpr std::uint64_t zip_step_bytes = 256 * kib;
constexpr std::uint64_t best_deflate_ratio = 1032;
constexpr std::size_t most_tallied_ranges = 16384;
constexpr std::string_view wrong_crc = "it fails its checksum";

class StoredMember final : public ByteSource {
 public:
  StoredMember(std::string label, std::shared_ptr<ByteSource> archive, const ZipEntry& entry)
      : ByteSource(std::move(label), entry.size),
        archive_(std::move(archive)),
        start_(entry.data_offset),
        crc_(entry.crc),
        tally_(entry.size) {}

 private:
  Status fill(std::uint64_t offset, MutableBytes into) override {
    PERDURE_TRY(archive_->read(start_ + offset, into));
    const std::uint32_t crc = crc32_of(into);
    const std::lock_guard lock(mutex_);
    tally_.add(offset, into, crc);
    if (tally_.ranges() > most_tallied_ranges) PERDURE_TRY(tally_everything());
    return tally_.is_whole() && tally_.crc() != crc_ ? Status{damaged(wrong_crc)} : Status{};
  }

  Status tally_everything() {
    Bytes step;
    for (std::uint64_t offset = 0; offset < size(); offset += step.size()) {
      step.resize(std::min(zip_step_bytes, size() - offset));
      PERDURE_TRY(archive_->read(start_ + offset, step));
      tally_.add(offset, step, crc32_of(step));
    }
    return {};
  }

  std::shared_ptr<ByteSource> archive_;
  std::uint64_t start_;
  std::uint32_t crc_;
  std::mutex mutex_;
  CrcTally tally_;
};

class DeflatedMember final : public ByteSource {
 public:
  DeflatedMember(std::string label, std::shared_ptr<ByteSource> archive, const ZipEntry& entry,
                 std::shared_ptr<InflatedSpace> space)
      : ByteSource(std::move(label), entry.size),
        archive_(std::move(archive)),
        start_(entry.data_offset),
        stored_size_(entry.stored_size),
        crc_(entry.crc),
        space_(std::move(space)) {}

 private:
  using Sink = std::function<Status(std::uint64_t offset, ByteView bytes)>;

  Status fill(std::uint64_t offset, MutableBytes into) override {
    // Headers and small arrays need no temporary file.
    if (offset + into.size() <= zip_step_bytes) {
      return inflate(offset + into.size(), [&](std::uint64_t, ByteView bytes) {
        std::memcpy(into.data(), &bytes[offset], into.size());
        return Status{};
      });
    }
    PERDURE_ASSIGN(const InflatedSpace::Place place, inflated());
    return status_of(place.file->read_at(place.offset + offset, into));
  }

  Result<InflatedSpace::Place> inflated() {
    const std::lock_guard lock(mutex_);
    if (place_) return *place_;
    place_ = space_->add(size(), [&](const InflatedSpace::Place& place) {
      return inflate(size(), [&](std::uint64_t offset, ByteView bytes) {
        const Status written = place.file->write_at(place.offset + offset, bytes);
        return written.ok() ? written : Status{InflatedSpace::with_advice(written.error())};
      });
    });
    return *place_;
  }

  /// Gives `sink` the first `count` bytes, in whole steps.
  Status inflate(std::uint64_t count, const Sink& sink) const {
    const auto state = std::make_unique<inflate_state>();
    ::isal_inflate_init(state.get());
    Bytes input(std::min(stored_size_, std::clamp(count, kib, zip_step_bytes)));
    Bytes output;
    std::uint64_t taken = 0;
    std::uint32_t crc = 0;
    for (std::uint64_t done = 0; done < count; done += output.size()) {
      output.resize(std::min(zip_step_bytes, count - done));
      state->next_out = reinterpret_cast<std::uint8_t*>(output.data());
      state->avail_out = static_cast<std::uint32_t>(output.size());
      while (state->avail_out > 0) {
        if (state->avail_in == 0) {
          const auto more = MutableBytes(input).first(std::min(input.size(), stored_size_ - taken));
          PERDURE_TRY(archive_->read(start_ + taken, more));
          taken += more.size();
          state->next_in = reinterpret_cast<std::uint8_t*>(more.data());
          state->avail_in = static_cast<std::uint32_t>(more.size());
        }
        const auto room = std::pair(state->avail_in, state->avail_out);
        if (::isal_inflate(state.get()) != ISAL_DECOMP_OK) return damaged("it can't be inflated");
        if (room == std::pair(state->avail_in, state->avail_out)) {
          return damaged(fmt::format("it has fewer than the {} bytes that it claims", size()));
        }
      }
      crc = crc32_of(output, crc);
      PERDURE_TRY(sink(done, output));
    }
    return count == size() && crc != crc_ ? Status{damaged(wrong_crc)} : Status{};
  }

  std::shared_ptr<ByteSource> archive_;
  std::uint64_t start_;
  std::uint64_t stored_size_;
  std::uint32_t crc_;
  std::shared_ptr<InflatedSpace> space_;
  std::mutex mutex_;
  std::optional<Result<InflatedSpace::Place>> place_;
};

}  // namespace

ZipMembers::ZipMembers(std::shared_ptr<ByteSource> archive)
    : archive_(std::move(archive)), space_(std::make_shared<InflatedSpace>()) {}

Result<std::shared_ptr<ByteSource>> ZipMembers::open(const ZipEntry& entry) const {
  std::string label = fmt::format("{} in {}", in_quotes(entry.name), archive_->label());
  const bool is_stored = entry.method == ZipMethod::stored;
  if (entry.is_encrypted || (!is_stored && entry.method != ZipMethod::deflated)) {
    return make_error(ErrorKind::unsupported,
                      "{} is {}; unzip it, or save it again with numpy.savez", label,
                      entry.is_encrypted ? "encrypted" : "compressed other than by deflate");
  }
  if (is_stored ? entry.size != entry.stored_size
                : entry.size / best_deflate_ratio > entry.stored_size) {
    return make_error(ErrorKind::damaged, "{} is damaged: it claims to hold {} bytes in {}", label,
                      entry.size, entry.stored_size);
  }
  if (is_stored) return std::make_shared<StoredMember>(std::move(label), archive_, entry);
  return std::make_shared<DeflatedMember>(std::move(label), archive_, entry, space_);
}

}  // namespace perdure::arrays
