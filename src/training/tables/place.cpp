#include "training/tables/place.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "training/rows/volatile_medium.hpp"
#include "training/rows/writer_lock.hpp"
#include "training/tables/local_engine.hpp"
#include "training/tables/remote_engine.hpp"
#include "training/undo/mapped_cells.hpp"
#include "training/undo/undo_medium.hpp"

namespace perdure::tables {
namespace {

/// The program may change its directory while the group is open.
Result<std::string> absolute_place(std::string_view path) {
  if (path.empty()) return Error{ErrorKind::invalid_argument, "the path is empty"};
  std::string whole = std::filesystem::absolute(path).string();
  while (whole.size() > 1 && whole.ends_with('/')) whole.pop_back();
  return whole;
}

Result<std::unique_ptr<Engine>> open_in_pool(std::string_view location, const Layout& wanted) {
  PERDURE_ASSIGN(remote::Url url, remote::Url::parse(location));
  if (url.pools.size() > 1) {
    return Error{ErrorKind::invalid_argument,
                 "tables lie in one pool, which does their work; for redundancy, take snapshots"};
  }
  PERDURE_ASSIGN(const net::Secret secret, remote::secret_of());
  PERDURE_ASSIGN(auto client, remote::Client::connect(std::move(url), secret));
  return open_remote_engine(std::move(client), wanted);
}

Result<std::unique_ptr<Medium>> open_in_cells(std::string_view given, const Layout& wanted) {
  PERDURE_ASSIGN(const std::string path, absolute_place(given));
  if (!wanted.empty()) PERDURE_TRY(make_directories(real_file_system(), parent_of(path)));
  PERDURE_ASSIGN(auto lock, lock_for_writing(path, !wanted.empty()));
  PERDURE_ASSIGN(const std::shared_ptr<Cells> cells, map_cells(path, std::move(lock)));
  auto medium = open_undo_medium(cells, wanted);
  if (!medium.ok() && !wanted.empty() && cells->size() == 0) {
    (void)real_file_system().remove_file(path);
  }
  return medium;
}

Result<std::unique_ptr<Medium>> open_medium(std::string_view location, const Layout& wanted,
                                            const RedoOptions& options) {
  if (lower_case(location) == "memory:") return make_volatile_medium(wanted);
  if (lower_case(location).starts_with("pmem:")) return open_in_cells(location.substr(5), wanted);
  if (location.find("://") != location.npos || lower_case(location).starts_with("s3:/")) {
    return Error{ErrorKind::invalid_argument,
                 "give a folder, pmem:FILE or pool://HOST:PORT/NAME; snapshots can go elsewhere"};
  }
  PERDURE_ASSIGN(const std::string folder, absolute_place(location));
  return open_redo_medium(real_file_system(), folder, wanted, options,
                          [](const std::string& path) { return lock_for_writing(path, true); });
}

}  // namespace

Result<std::unique_ptr<Engine>> open_engine(const std::string& location, const Layout& wanted,
                                            const RedoOptions& options) {
  if (lower_case(location).starts_with("pool:/")) return open_in_pool(location, wanted);
  PERDURE_ASSIGN(auto medium, open_medium(location, wanted, options));
  return make_local_engine(std::move(medium));
}

}  // namespace perdure::tables
