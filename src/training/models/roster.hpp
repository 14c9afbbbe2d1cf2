#pragma once

// What is known about a cache's models, and how changes to that are encoded. No I/O.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "storage/format/encoding.hpp"
#include "storage/format/names.hpp"

namespace perdure::models {

/// Random, and as lasting as the node's folder of models.
using NodeId = std::uint64_t;
using Metrics = std::map<std::string, double, std::less<>>;

struct Model {
  std::uint64_t number = 0;  ///< Counts the puts from 1, and is its version in the store.
  std::string name;
  std::string parent;  ///< Empty if it has none.
  Metrics metrics;
  std::uint64_t bytes = 0;
  WallTime put;
  bool kept = false;
  bool discarded = false;
  std::vector<NodeId> holders;
  std::optional<WriteId> flushing;
  std::optional<WriteId> durable;
  std::vector<WriteId> dropped;  ///< Writes of it that anyone may delete. No other may be.

  bool is_available() const { return !holders.empty() || durable.has_value(); }
  bool is_on(NodeId node) const;
  /// Moves `flushing` or `durable` to `dropped`.
  void drop(std::optional<WriteId>& write);
};

/// Which models are flushed without being kept.
struct Contest {
  Ranking ranking;
  std::uint32_t keep = 0;
};

/// Each model in it replaces that of its number.
struct Change {
  std::optional<Contest> contest;
  std::vector<Model> models;

  bool is_empty() const { return !contest && models.empty(); }
};

struct Roster {
  std::optional<Contest> contest;
  std::map<std::uint64_t, std::shared_ptr<const Model>> models;

  /// Null if there is none.
  const Model* find(std::uint64_t number) const;
  /// The last that was put under that name, or null.
  const Model* find(std::string_view name) const;
  std::uint64_t next_number() const { return models.empty() ? 1 : models.rbegin()->first + 1; }
  std::uint64_t highest_generation() const;

  void apply(const Change& change);
  /// What makes this roster of any other.
  Change whole() const;
};

/// Accepts 1 to 255 bytes of UTF-8 without control characters. `what` is for the message.
Status check_label(std::string_view text, std::string_view what);
/// The same for a model's name, parent and metrics.
Status check_labels(const Model& model);

void encode(Encoder& out, const Model& model);
Model decode_model(Decoder& in);
void encode(Encoder& out, const Change& change);
Change decode_change(Decoder& in);

/// What a model's version says of itself, so that it outlives the journal.
Attributes attributes_of(const Model& model);
/// Unset for a version that is no model.
std::optional<Model> model_of(const Attributes& attributes);

}  // namespace perdure::models
