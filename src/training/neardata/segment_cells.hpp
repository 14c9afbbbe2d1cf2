#pragma once

#include <algorithm>

#include "memory/pool/arena.hpp"
#include "training/undo/cells.hpp"

namespace perdure::tables {

/// A pool's memory. Nothing outlives the pool's process, so the order of writes doesn't matter.
class SegmentCells final : public Cells {
 public:
  explicit SegmentCells(std::shared_ptr<pool::Segment> segment) : segment_(std::move(segment)) {
    find_runs();
  }

  Level level() const override { return Level::staged; }
  std::uint64_t size() const override { return starts_.back(); }

  Status grow_to(std::uint64_t size) override {
    PERDURE_TRY(segment_->grow_to(size));
    find_runs();
    return {};
  }

  void read(std::uint64_t offset, MutableBytes into) const override {
    for (std::size_t done = 0; done < into.size();) {
      const ByteView run = run_at(offset + done, into.size() - done);
      std::ranges::copy(run, &into[done]);
      done += run.size();
    }
  }

  void prefetch(std::uint64_t offset, std::uint64_t size) const override {
    const ByteView run = run_at(offset, size);
    prefetch_lines(run.data(), run.size());
  }

  void write(std::uint64_t offset, ByteView bytes) override {
    for (std::size_t done = 0; done < bytes.size();) {
      const MutableBytes run = run_at(offset + done, bytes.size() - done);
      std::copy_n(&bytes[done], run.size(), run.begin());
      done += run.size();
    }
  }

  void write_word(std::uint64_t offset, std::uint64_t word) override {
    write(offset, std::as_bytes(std::span(&word, 1)));
  }
  void fence() override {}

 private:
  /// The segment would take a lock for each row.
  void find_runs() {
    while (size() < segment_->size()) {
      runs_.push_back(segment_->run_at(size(), segment_->size() - size()));
      starts_.push_back(size() + runs_.back().size());
    }
  }

  MutableBytes run_at(std::uint64_t offset, std::uint64_t most) const {
    const auto index =
        static_cast<std::size_t>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
    const MutableBytes rest = runs_[index].subspan(offset - starts_[index]);
    return rest.first(std::min(rest.size(), most));
  }

  const std::shared_ptr<pool::Segment> segment_;
  std::vector<MutableBytes> runs_;
  std::vector<std::uint64_t> starts_{0};  ///< Of each run, and lastly the size.
};

}  // namespace perdure::tables
