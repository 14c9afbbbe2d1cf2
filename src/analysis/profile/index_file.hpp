#pragma once

// Where the index of a trace is kept, and how one is known to be current.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.hpp"
#include "storage/database/database.hpp"

namespace perdure {

struct OpenIndex {
  Database database;
  std::string path;  ///< "" if it is gone once it is closed.
};

class IndexFile {
 public:
  /// Gets an empty index, and a nameless file on the same volume for whatever doesn't fit in
  /// memory.
  using Fill = std::function<Status(Database& index, std::unique_ptr<File> spill)>;

  /// Notes the state of `source`, so that any change from now on makes the index stale.
  static Result<IndexFile> of(const std::string& source, bool is_recording);

  /// Nothing if there is none, or it is stale, damaged or of another version.
  std::optional<OpenIndex> find() const;
  /// In the first place that takes it. Several processes may do so at once.
  Result<OpenIndex> build(const Fill& fill) const;

 private:
  enum class Home : std::uint8_t { recording, cache, temporary };
  struct Place {
    Home home = Home::temporary;
    std::string folder;
    std::string name;
  };
  class Draft;

  Result<OpenIndex> complete(const Draft& draft, const Place& place, const Fill& fill) const;

  std::string stamp_;
  std::vector<Place> places_;
};

}  // namespace perdure
