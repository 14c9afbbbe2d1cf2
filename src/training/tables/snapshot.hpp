#pragma once

// A snapshot is an ordinary version in a store, whose number is the batch's.

#include "checkpoint/client/session.hpp"
#include "training/tables/group.hpp"

namespace perdure::tables {

/// Of the last committed batch. It returns once the chunks that have changed are copied.
Result<Taken> take_snapshot(Group& group, Session& session, const std::string& series);

/// Makes a group, which mustn't exist, from that version or else the newest.
Result<std::unique_ptr<Group>> restore_snapshot(const std::string& location, Session& session,
                                                const std::string& series,
                                                std::optional<std::uint64_t> version,
                                                const Options& options);

}  // namespace perdure::tables
