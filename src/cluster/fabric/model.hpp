#pragma once

// What the service has on record. Ids of blocks, zones and enclosures start with their fabric's.

#include <set>

#include "cluster/fabric/need.hpp"
#include "cluster/fabric/rules.hpp"

namespace perdure::fabric {

/// How a block is to be taken out of its system.
struct Drain {
  Duration deadline = std::chrono::seconds(30);  ///< For a job to stop.
  bool is_forced = false;
  bool replaces = true;
  bool retires = false;       ///< It is forgotten once it is unplugged.
  bool is_automatic = false;  ///< For a failure, and called off if that passes.
};

enum class Duty : std::uint8_t { active, draining, drained };

struct Block {
  Device device;
  std::string fabric;
  std::string driver_id;  ///< The driver's name for it.
  Labels labels;          ///< The operator's, which go before the driver's.
  Labels asked;           ///< Those that it was chosen by, and that its replacement needs too.
  std::string system;
  std::string reservation;
  std::string reserved_by;  ///< A client that has set its flag.
  std::string chunk;
  Duty duty = Duty::active;
  Drain drain;
  std::string note;  ///< Why a drain waits, or has failed.
  bool is_absent = false;

  const std::string& id() const { return device.id; }
  /// A change has detached it, and was undone while it couldn't be attached again.
  bool is_owed() const { return !system.empty() && device.holder.empty(); }
  bool has_failed() const { return is_absent || is_owed() || device.has_failed(); }
  bool is_usable() const { return duty == Duty::active && device.is_offered && !has_failed(); }
  bool is_kept() const { return !reservation.empty() || !reserved_by.empty() || !chunk.empty(); }
  /// With the operator's labels.
  Device labelled() const {
    Device result = device;
    for (const auto& [name, value] : labels) result.labels[name] = value;
    return result;
  }
};

/// What a client says of its system, besides the blocks.
struct Profile {
  std::string name;
  std::string description;
  std::string occupant;  ///< Work on it that the service may not suspend.
  std::string stack;     ///< The set that it is applied and destroyed with.
  std::string source;    ///< The request that it was last applied from.
  std::string far_local;
  std::string zone;
  Spread spread = Spread::any;
  Names apart_from;  ///< Systems with which it shares no failure domain.
  std::vector<Rule> rules;
  bool is_implicit = false;  ///< A connection made it, and it goes with the last one.
};

/// One under `perdure run --on`, which may be suspended.
struct Job {
  std::string name;
  std::string host;
  bool is_stopped = false;  ///< Not stored, nor is the next.
  Instant heard;
};

struct System {
  std::string id;
  std::string fabric;
  std::string holder;  ///< The fabric's name for it.
  std::string owner;   ///< None for one that was found, and hasn't been imported.
  Profile profile;
  std::map<std::string, Job> jobs;

  bool is_found() const { return owner.empty(); }
};

struct Reservation {
  std::string id;
  std::string client;
  WallTime made;
  WallTime expires;
  std::string manifest;
  std::vector<Names> blocks;  ///< For each stanza.
};

/// Blocks of memory that a client has set aside, to connect them to a host.
struct Chunk {
  std::string id;
  std::string name;
  std::string client;
  std::string enclosure;
};

struct Housing {
  Enclosure enclosure;
  std::string fabric;
  std::string driver_id;
  double budget_watts = -1;  ///< The operator's, unless it is negative.

  Enclosure budgeted() const {
    Enclosure result = enclosure;
    if (budget_watts >= 0) result.budget_watts = budget_watts;
    return result;
  }
};

struct Move {
  std::string block;
  std::string from;  ///< With the next, a system or nothing.
  std::string to;
  std::string from_holder;
  std::string to_holder;
};

/// Stored before any hardware is touched, and removed with the result. So one that is found at a
/// start says what to undo.
struct Intent {
  std::string id;
  std::string client;
  std::vector<Move> moves;
  Names systems;
};

/// Something that has happened, for subscribers and the audit log.
struct Notice {
  enum class About : std::uint8_t { system, block, enclosure, fabric };
  enum class What : std::uint8_t { created, removed, changed, recovered, warning, failed };

  About about = About::system;
  std::string id;
  What what = What::changed;
  std::string text;
};

}  // namespace perdure::fabric
