#pragma once

// Whether restarts pass a write over: the application has rejected it, or restoring it keeps
// failing.

#include <compare>
#include <span>
#include <string>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

inline constexpr std::uint32_t most_failed_restores = 3;

/// Of two that tiers or nodes report, the greater holds. So one that was away can't undo a verdict.
struct Standing {
  std::uint32_t epoch = 0;
  std::uint32_t failures = 0;  ///< Restores in a row, since the epoch began.

  bool is_rejected() const { return epoch % 2 == 1; }
  bool is_passed_over() const { return is_rejected() || failures >= most_failed_restores; }
  /// It leaves an epoch out, so that it outranks another job's restore that ends meanwhile.
  Standing rejected() const { return {(epoch + 3) | 1U}; }
  Standing accepted() const { return {(epoch | 1U) + 1}; }

  auto operator<=>(const Standing&) const = default;
};

/// Whether a note is that of a restore that may still be going on.
bool is_in_progress(const StandingNote& note, WallTime now);
/// From one write's notes. Restores that ran side by side have one number, and so count once.
Standing standing_of(std::span<const StandingNote> notes, WallTime now);

/// The tiers that take notes: those that are written to, and outlast a job.
std::vector<Role> noted_roles(const Store& store);

/// Durably makes a tier say at least `standing`.
Status put_standing(Tier& tier, const Series& series, const WriteId& write, Standing standing,
                    const std::string& reason);
/// One that can't be removed is outranked, or only counts a failure too many.
void remove_notes(Tier& tier, const Series& series, std::span<const StandingNote> notes);

/// What a rejection gave as its reason; "" if none, or if no tier here has it.
std::string read_reason(const Store& store, const Series& series, const WriteId& write,
                        Standing standing);
/// For people: "it was rejected (no mesh)", or "" if it isn't passed over.
std::string describe_objection(Standing standing, const std::string& reason);

struct Ruling {
  bool rejects = false;
  std::string reason;
  Standing above;  ///< What the caller knows from elsewhere.
  std::vector<Role> roles;
};

/// Rejects or accepts a write on those tiers, above all that they say of it. `standing` gets the
/// new one even if this fails, which it does only if no tier takes it.
Status rule_on(const Store& store, const Series& series, const WriteId& write, const Ruling& ruling,
               Standing& standing);

}  // namespace perdure
