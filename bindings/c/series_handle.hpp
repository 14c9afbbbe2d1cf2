#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/live/live_check.hpp"
#include "c/file_area.hpp"
#include "c/region_table.hpp"
#include "c/selection.hpp"

namespace perdure {

/// A session with one series, and the regions that go into it. perdure.h has the contracts.
class SeriesHandle {
 public:
  SeriesHandle(std::unique_ptr<Session> session, analysis::LiveCheck live, std::string name);

  Status protect(NewRegion region);
  Status unprotect(const char* name);

  Result<Taken> checkpoint(std::int64_t version);
  Status start(std::int64_t version);
  Status begin(std::int64_t version);
  Status add(const char* name);
  Status add_all();
  Status add_buffer(const char* name, const void* data, std::size_t size,
                    const perdure_layout* layout);
  Result<Taken> commit();
  Status abort();

  Found restore(std::int64_t request);
  Found restore_only(std::int64_t request, const char* const* names, std::size_t count);
  Result<const analysis::Course*> check_reference() { return live_.check(*session_); }
  /// Closes too.
  Status suspend(std::int64_t version);
  Status close();

  const std::string& name() const { return name_; }
  FileArea& files() { return files_; }
  RegionTable& regions() { return regions_; }
  Session& session() { return *session_; }
  Selection& selection() { return selection_; }

 private:
  using Captured = Result<std::vector<RegionData>>;

  /// Does what can fail before the session hears of a checkpoint, and counts it there if it does.
  Captured prepare(std::int64_t version, const std::function<Captured()>& capture);
  Status add_captured(const std::function<Captured()>& capture);
  Found restore(std::int64_t request, const Result<std::vector<WantedRegion>>& wanted,
                Selection::Afterwards afterwards);
  void expect();

  std::string name_;
  RegionTable regions_;  ///< Released after the session, which may still be copying them.
  std::unique_ptr<Session> session_;
  analysis::LiveCheck live_;
  Selection selection_;
  FileArea files_{*session_};
  Status adds_;  ///< The first add of the open checkpoint that failed before the session saw it.
};

}  // namespace perdure
