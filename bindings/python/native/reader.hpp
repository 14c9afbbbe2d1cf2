#pragma once

#include <memory>
#include <optional>

#include "checkpoint/client/session.hpp"
#include "checkpoint/elastic/stored_version.hpp"

namespace perdure::python {

/// The version that a search is looking at, or has found. Its session owns it.
struct Reader {
  Session* session = nullptr;
  std::unique_ptr<StoredVersion> version;

  Result<StoredVersion*> current() const {
    if (version) return version.get();
    return Error{ErrorKind::wrong_state, "no version is being read"};
  }
};

}  // namespace perdure::python
