#pragma once

#include "base/bytes.hpp"

namespace perdure {

/// Unlike ==, it stays fast under sanitizers, and a failed assertion doesn't print the bytes.
inline bool same_bytes(ByteView one, ByteView other) { return text_of(one) == text_of(other); }

}  // namespace perdure
