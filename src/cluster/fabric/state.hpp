#pragma once

#include <optional>

#include "cluster/fabric/model.hpp"
#include "cluster/fabric/stock.hpp"

namespace perdure::fabric {

template <class Record>
using Records = std::map<std::string, Record>;
/// Nothing removes a record.
template <class Record>
using Edits = std::map<std::string, std::optional<Record>>;

/// Changes that are stored together or not at all.
struct Edit {
  Edits<Housing> housings;
  Edits<System> systems;
  Edits<Block> blocks;
  Edits<Reservation> reservations;
  Edits<Chunk> chunks;
  Edits<Intent> intents;
  std::string ticket;  ///< Of the task that this completes.
  std::string made;    ///< The reservation or the system that it has made, if that is all it did.
  std::vector<Notice> notices;

  /// The copy to change, which is made at the first call.
  Block& of(const Block& block) { return *blocks.try_emplace(block.id(), block).first->second; }
  System& of(const System& system) { return *systems.try_emplace(system.id, system).first->second; }
};

template <class Record>
const Record* find_in(const Records<Record>& records, const std::string& id) {
  const auto found = records.find(id);
  return found == records.end() ? nullptr : &found->second;
}

/// All records, and their indexes. A block says which system it is in, and all else follows from
/// that, so blocks, pools and links can't disagree.
class State {
 public:
  void apply(const Edit& edit);

  const Records<Block>& blocks() const { return blocks_; }
  const Records<System>& systems() const { return systems_; }
  const Records<Housing>& housings() const { return housings_; }
  const Records<Reservation>& reservations() const { return reservations_; }
  const Records<Chunk>& chunks() const { return chunks_; }
  const Records<Intent>& intents() const { return intents_; }

  std::vector<const Block*> blocks_of(const std::string& system) const;
  std::vector<const Block*> blocks_in_chunk(const std::string& chunk) const;
  const std::set<std::string>& draining() const { return draining_; }
  /// Whether an operation is under way on it.
  bool is_claimed(const std::string& block) const { return claimed_.contains(block); }
  bool is_busy(const std::string& system) const { return busy_.contains(system); }
  bool has_holder(const std::string& holder) const { return holders_.contains(holder); }
  /// Whether a new system may not have that id, since one has it here or in a fabric.
  bool is_name_taken(const std::string& id) const;

  const Stock& stock() const { return stock_; }
  /// Marks a block as taken or free, for a plan. `restock` undoes that.
  void suppose(const std::string& block, bool is_taken) { stock_.set_taken(block, is_taken); }
  void restock(const std::string& block);

  /// For what isn't stored.
  Job* job(const std::string& system, const std::string& id);

 private:
  using Index = std::map<std::string, std::set<std::string>>;

  void apply_block(const std::string& id, const std::optional<Block>& block);
  void apply_intent(const std::string& id, const std::optional<Intent>& intent);
  std::vector<const Block*> look_up(const Index& index, const std::string& key) const;

  Records<Block> blocks_;
  Records<System> systems_;
  Records<Housing> housings_;
  Records<Reservation> reservations_;
  Records<Chunk> chunks_;
  Records<Intent> intents_;

  Stock stock_;
  Index by_system_;
  Index by_chunk_;
  std::multiset<std::string> holders_;
  std::set<std::string> draining_;
  std::set<std::string> claimed_;
  std::set<std::string> busy_;
};

}  // namespace perdure::fabric
