// The C functions that select, inspect and restore a version.

#include "c/checkpointer.hpp"
#include "c/layout.hpp"

using namespace perdure;

namespace {

Result<perdure_status> status_of_found(const Found& found, std::int64_t* number) {
  PERDURE_TRY(found);
  const std::optional<std::int64_t>& version = *found;
  if (!version.has_value()) return PERDURE_NO_CHECKPOINT;
  if (number != nullptr) *number = *version;
  return PERDURE_OK;
}

}  // namespace

perdure_status perdure_restore(perdure_checkpointer* checkpointer, int64_t version,
                               int64_t* restored) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return status_of_found(series.restore(version), restored);
  });
}

perdure_status perdure_restore_only(perdure_checkpointer* checkpointer, int64_t version,
                                    const char* const* names, size_t count, int64_t* restored) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return status_of_found(series.restore_only(version, names, count), restored);
  });
}

perdure_status perdure_choose_range(perdure_checkpointer* checkpointer, const char* name,
                                    uint64_t first, uint64_t count) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return series.regions().choose_range(name, {first, count});
  });
}

perdure_status perdure_reject(perdure_checkpointer* checkpointer, const char* reason) {
  return with_series(checkpointer,
                     [&](SeriesHandle& series) { return series.selection().reject(reason); });
}

perdure_status perdure_select(perdure_checkpointer* checkpointer, int64_t version,
                              int64_t* selected) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return status_of_found(series.selection().select(version), selected);
  });
}

perdure_status perdure_stored_ranks(perdure_checkpointer* checkpointer, uint32_t* ranks) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_TRY(require(ranks, "the place for the number of ranks"));
    PERDURE_ASSIGN(const StoredVersion* version, series.selection().selected());
    *ranks = version->write().ranks;
    return {};
  });
}

perdure_status perdure_stored_count(perdure_checkpointer* checkpointer, size_t* count) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_TRY(require(count, "the place for the count"));
    PERDURE_ASSIGN(const StoredVersion* version, series.selection().selected());
    *count = version->regions().size();
    return {};
  });
}

perdure_status perdure_stored_at(perdure_checkpointer* checkpointer, size_t index,
                                 perdure_stored* stored) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_ASSIGN(const StoredVersion* version, series.selection().selected());
    if (index >= version->regions().size()) {
      return make_error(ErrorKind::invalid_argument, "index {} is past the {} stored regions",
                        index, version->regions().size());
    }
    return describe_into(stored, *version->regions()[index]);
  });
}

perdure_status perdure_stored_find(perdure_checkpointer* checkpointer, const char* name,
                                   perdure_stored* stored) {
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_ASSIGN(const SharedInfo region, series.selection().find(name));
    return describe_into(stored, *region);
  });
}

perdure_status perdure_read(perdure_checkpointer* checkpointer, const char* name, void* buffer,
                            size_t capacity) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return series.selection().read(name, buffer, capacity);
  });
}
