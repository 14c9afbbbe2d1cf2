// The C functions that say what to save.

#include "c/checkpointer.hpp"
#include "c/layout.hpp"

using namespace perdure;

perdure_status perdure_protect(perdure_checkpointer* checkpointer, const char* name, void* data,
                               size_t size, const perdure_layout* layout) {
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return series.protect(make_fixed_array(name, data, size, layout));
  });
}

perdure_status perdure_protect_array(perdure_checkpointer* checkpointer, const char* name,
                                     void* data, perdure_type type, size_t count) {
  const std::uint64_t extent = count;
  const perdure_layout layout{sizeof(perdure_layout), type, 1, 0, &extent};
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_TRY(require(name, "the region's name"));
    PERDURE_ASSIGN(const auto array, describe_array(name, layout));
    return series.protect(make_fixed_array(name, data, array->size_bytes(), &layout));
  });
}

perdure_status perdure_protect_located(perdure_checkpointer* checkpointer, const char* name,
                                       const perdure_locator* locator) {
  Owned<perdure_locator> owned(locator);
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_TRY(check_struct(locator, "the perdure_locator"));
    return series.protect(make_located_array(name, std::move(owned)));
  });
}

perdure_status perdure_protect_serialized(perdure_checkpointer* checkpointer, const char* name,
                                          const perdure_serializer* serializer) {
  Owned<perdure_serializer> owned(serializer);
  return with_series(checkpointer, [&](SeriesHandle& series) -> Status {
    PERDURE_TRY(check_struct(serializer, "the perdure_serializer"));
    return series.protect(make_serialized(name, std::move(owned)));
  });
}

perdure_status perdure_unprotect(perdure_checkpointer* checkpointer, const char* name) {
  return with_series(checkpointer, [&](SeriesHandle& series) { return series.unprotect(name); });
}

perdure_status perdure_expect_marks(perdure_checkpointer* checkpointer, const char* name) {
  return with_series(checkpointer,
                     [&](SeriesHandle& series) { return series.regions().expect_marks(name); });
}

perdure_status perdure_mark_changed(perdure_checkpointer* checkpointer, const char* name,
                                    size_t offset, size_t size) {
  // Not with_series, which is for one thread at a time.
  return guard([&]() -> Status {
    PERDURE_TRY(require(checkpointer, "the checkpointer"));
    return checkpointer->series.regions().mark_changed(name, offset, size);
  });
}
