#include "support/thread_group.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace perdure {
namespace {

/// Every collective call is an exchange in which each rank leaves bytes for all to see.
struct Board {
  explicit Board(std::uint32_t size) : ranks(size), has_left(size) {}

  const std::uint32_t ranks;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::uint64_t, std::map<std::uint32_t, Bytes>> exchanges;
  std::vector<bool> has_left;

  /// Nothing if it is unfinished and `block` is false.
  Result<std::optional<std::vector<Bytes>>> collect(std::uint64_t number, bool block) {
    std::unique_lock lock(mutex);
    const auto& parts = exchanges[number];
    while (parts.size() < ranks) {
      if (!block) return std::nullopt;
      for (std::uint32_t rank = 0; rank < ranks; ++rank) {
        if (has_left[rank] && !parts.contains(rank)) return Error{ErrorKind::io, "a rank has left"};
      }
      changed.wait(lock);
    }
    std::vector<Bytes> all;
    for (const auto& [rank, bytes] : parts) all.push_back(bytes);
    return all;
  }
};

class BoardReduction final : public Reduction {
 public:
  BoardReduction(Board& board, std::uint64_t number, Reduce operation, std::size_t count)
      : board_(board), number_(number), operation_(operation), values_(count, UINT64_MAX) {}

  Result<bool> poll(bool block) override {
    PERDURE_ASSIGN(const auto parts, board_.collect(number_, block));
    if (!parts) return false;
    for (const Bytes& part : *parts) {
      if (part.size() != values_.size() * sizeof(std::uint64_t)) {
        return Error{ErrorKind::internal, "the ranks are in different collective calls"};
      }
      for (std::size_t index = 0; index < values_.size(); ++index) {
        std::uint64_t value = 0;
        std::memcpy(&value, part.data() + index * sizeof value, sizeof value);
        values_[index] = operation_ == Reduce::minimum ? std::min(values_[index], value)
                                                       : values_[index] & value;
      }
    }
    return true;
  }

  std::span<const std::uint64_t> values() const override { return values_; }

 private:
  Board& board_;
  std::uint64_t number_;
  Reduce operation_;
  std::vector<std::uint64_t> values_;
};

class ThreadGroup final : public Group {
 public:
  ThreadGroup(Board& board, std::uint32_t rank) : board_(board), rank_(rank) {}

  std::uint32_t rank() const override { return rank_; }
  std::uint32_t size() const override { return board_.ranks; }

  Result<std::unique_ptr<Reduction>> start_reduce(std::span<const std::uint64_t> values,
                                                  Reduce operation) override {
    return std::make_unique<BoardReduction>(board_, post(std::as_bytes(values)), operation,
                                            values.size());
  }

  Status broadcast(MutableBytes bytes, std::uint32_t root) override {
    PERDURE_ASSIGN(const auto parts, board_.collect(post(bytes), /*block=*/true));
    std::copy((*parts)[root].begin(), (*parts)[root].end(), bytes.begin());
    return {};
  }

  Result<Neighbours> neighbours(std::uint64_t key) override {
    PERDURE_ASSIGN(const auto parts,
                   board_.collect(post(std::as_bytes(std::span(&key, 1))), /*block=*/true));
    const Bytes& mine = (*parts)[rank_];
    return Neighbours{
        static_cast<std::uint32_t>(std::count(parts->begin(), parts->begin() + rank_, mine)),
        static_cast<std::uint32_t>(std::count(parts->begin(), parts->end(), mine))};
  }

  Status gather_sized(ByteView mine, MutableBytes all,
                      std::span<const std::size_t> /*sizes*/) override {
    PERDURE_ASSIGN(const auto parts, board_.collect(post(mine), /*block=*/true));
    if (rank_ != 0) return {};
    auto to = all.begin();
    for (const Bytes& part : *parts) to = std::ranges::copy(part, to).out;
    return {};
  }

  Status scatter_sized(MutableBytes mine, ByteView all,
                       std::span<const std::size_t> sizes) override {
    PERDURE_ASSIGN(const auto listed, board_.collect(post(std::as_bytes(sizes)), /*block=*/true));
    PERDURE_ASSIGN(const auto parts, board_.collect(post(all), /*block=*/true));
    std::size_t offset = 0;
    for (std::uint32_t before = 0; before < rank_; ++before) {
      std::size_t size = 0;
      std::memcpy(&size, listed->front().data() + before * sizeof size, sizeof size);
      offset += size;
    }
    std::copy_n(parts->front().data() + offset, mine.size(), mine.begin());
    return {};
  }

 private:
  std::uint64_t post(ByteView bytes) {
    const std::lock_guard lock(board_.mutex);
    board_.exchanges[calls_][rank_] = Bytes(bytes.begin(), bytes.end());
    board_.changed.notify_all();
    return calls_++;
  }

  Board& board_;
  std::uint32_t rank_;
  std::uint64_t calls_ = 0;
};

}  // namespace

void run_ranks(std::uint32_t ranks, const std::function<void(std::unique_ptr<Group>)>& body) {
  Board board(ranks);
  std::vector<std::jthread> threads;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    threads.emplace_back([&, rank] {
      body(std::make_unique<ThreadGroup>(board, rank));
      const std::lock_guard lock(board.mutex);
      board.has_left[rank] = true;
      board.changed.notify_all();
    });
  }
}

}  // namespace perdure
