#pragma once

// Numbers of pages, and ranges, runs and queues of them.

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace perdure::far {

using PageNumber = std::uint32_t;
inline constexpr std::uint32_t none = std::numeric_limits<std::uint32_t>::max();

struct Range {
  PageNumber first = 0;
  PageNumber end = 0;

  bool empty() const { return first >= end; }
  bool operator==(const Range&) const = default;
};

/// Pages that follow each other both in the region and in a list, from its place `slot` on.
struct Run {
  std::uint32_t slot = 0;
  PageNumber first = 0;
  std::uint32_t count = 0;
};

/// Places that hold `none` are left out.
inline std::vector<Run> runs_of(std::span<const PageNumber> pages) {
  std::vector<Run> runs;
  for (std::uint32_t slot = 0; slot < pages.size(); ++slot) {
    if (pages[slot] == none) continue;
    if (slot > 0 && pages[slot - 1] != none && pages[slot - 1] + 1 == pages[slot]) {
      ++runs.back().count;
    } else {
      runs.push_back({slot, pages[slot], 1});
    }
  }
  return runs;
}

/// First in, first out, through the fields `previous` and `next` of an array's elements.
template <class Node>
class Queue {
 public:
  explicit Queue(Node* nodes) : nodes_(nodes) {}

  std::uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::uint32_t front() const { return front_; }

  void push(std::uint32_t index) {
    nodes_[index].previous = back_;
    nodes_[index].next = none;
    (back_ == none ? front_ : nodes_[back_].next) = index;
    back_ = index;
    ++size_;
  }

  void remove(std::uint32_t index) {
    const Node& node = nodes_[index];
    (node.previous == none ? front_ : nodes_[node.previous].next) = node.next;
    (node.next == none ? back_ : nodes_[node.next].previous) = node.previous;
    --size_;
  }

 private:
  Node* nodes_;
  std::uint32_t front_ = none;
  std::uint32_t back_ = none;
  std::uint32_t size_ = 0;
};

}  // namespace perdure::far
