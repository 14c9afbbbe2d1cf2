#include "support/simulated_node.hpp"

#include <algorithm>

namespace perdure {
namespace {

void edit(SimulatedNames::Entries& entries, const SimulatedNames::Entries& edits) {
  for (const auto& [name, node] : edits) {
    if (node) {
      entries[name] = node;
    } else {
      entries.erase(name);
    }
  }
}

}  // namespace

void SimulatedContents::write(std::uint64_t offset, ByteView bytes) {
  if (bytes.empty()) return;
  if (offset > seen_.size()) seen_.resize(offset);
  seen_.replace(offset, bytes.size(), text_of(bytes));
}

void SimulatedContents::resize(std::uint64_t size) { seen_.resize(size); }

void SimulatedContents::sync() { synced_ = seen_; }

void SimulatedContents::drop_unsynced() {
  const std::size_t size = seen_.size();
  seen_ = synced_;
  seen_.resize(size);
}

void SimulatedContents::lose_power(Fate& fate) {
  if (seen_ == synced_) return;
  if (fate.spares_block()) synced_.resize(seen_.size());  // The size is in a block of its own.
  const std::size_t shared = std::min(seen_.size(), synced_.size());
  for (std::size_t offset = 0; offset < shared; offset += block_size) {
    const std::size_t length = std::min(block_size, shared - offset);
    if (fate.spares_block()) synced_.replace(offset, length, seen_, offset, length);
  }
  seen_ = synced_;
}

std::shared_ptr<SimulatedNode> SimulatedNames::find(const std::string& name) const {
  const auto found = seen_.find(name);
  return found == seen_.end() ? nullptr : found->second;
}

void SimulatedNames::change(Entries edits) {
  edit(seen_, edits);
  unsynced_changes_.push_back(std::move(edits));
}

void SimulatedNames::sync() {
  for (const Entries& edits : unsynced_changes_) edit(synced_, edits);
  unsynced_changes_.clear();
}

void SimulatedNames::lose_power(Fate& fate) {
  std::erase_if(unsynced_changes_, [&](const Entries&) { return !fate.spares_change(); });
  sync();
  seen_ = synced_;
  for (const auto& [name, node] : seen_) {
    node->contents.lose_power(fate);
    node->names.lose_power(fate);
  }
}

}  // namespace perdure
