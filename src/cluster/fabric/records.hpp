#pragma once

// The model as it is stored.

#include "cluster/fabric/ledger.hpp"
#include "cluster/fabric/state.hpp"

namespace perdure::fabric {

std::vector<Ledger::Entry> entries_of(const Edit& edit);

/// The edit that makes an empty state into the stored one.
Result<Edit> load_state(Ledger& ledger);

/// The tickets of the latest edits that had one, each with what it made.
Result<std::map<std::string, std::string>> load_receipts(Ledger& ledger);
/// For a restored backup: what was under way then has ended since, and must not be undone.
Status drop_intents(Ledger& ledger);

}  // namespace perdure::fabric
