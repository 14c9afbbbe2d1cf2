#pragma once

#include "storage/store/pack_set.hpp"

namespace perdure {

/// Fills `raw` with the checked contents of one of the manifest's chunks, which isn't plain. `path`
/// is for messages.
Status decode_stored(const Store& store, const Manifest& manifest, std::size_t index,
                     StoredChunk stored, MutableBytes raw, const std::string& path);

}  // namespace perdure
