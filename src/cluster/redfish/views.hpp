#pragma once

// Blocks and systems as Redfish shows them.

#include "cluster/fabric/state.hpp"
#include "cluster/redfish/protocol.hpp"

namespace perdure::fabric {

Health health_of(const Block& block);
Health health_of(const std::vector<const Block*>& blocks);
Document status_of_block(const Block& block);
/// "Unused", "Composed" and so on.
const char* composition_state(const State& state, const Block& block);
bool is_free(const State& state, const Block& block);
/// The client that has it in a system, a reservation or a chunk, or "".
std::string client_of(const State& state, const Block& block);

/// The addresses of its "Processors", "Memory" or "Drives".
Names parts_of(const Block& block, std::string_view type);

Document block_body(const State& state, const Block& block);
Document system_body(const System& system, const std::vector<const Block*>& blocks);
Names ids_of(const std::vector<const Block*>& blocks);

/// What collections that systems can be composed from say of that.
Document composition_capabilities();

/// The id of the chunk and of the connection that a block of memory shows in, or "". One that has
/// been composed without a chunk is a chunk by itself.
std::string chunk_id_of(const Block& block);

}  // namespace perdure::fabric
