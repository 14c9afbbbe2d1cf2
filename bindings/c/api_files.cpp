// The C functions of files.h.

#include "c/checkpointer.hpp"
#include "c/file_restore.hpp"

using namespace perdure;

namespace {

Result<FileChoice> choice_of_files(const std::uint32_t* ranks, std::size_t count,
                                   std::uint32_t flags) {
  if ((flags & ~std::uint32_t{PERDURE_FILES_ALL_RANKS | PERDURE_FILES_BY_RANK}) != 0) {
    return make_error(ErrorKind::invalid_argument, "{} is not a set of PERDURE_FILES_ flags",
                      flags);
  }
  const bool all = (flags & PERDURE_FILES_ALL_RANKS) != 0;
  if (all && count > 0) {
    return Error{ErrorKind::invalid_argument, "PERDURE_FILES_ALL_RANKS takes no list of ranks"};
  }
  if (count > 0) PERDURE_TRY(require(ranks, "the list of ranks"));
  return FileChoice{all ? FileChoice::Writers::all : FileChoice::Writers::listed,
                    {ranks, count},
                    (flags & PERDURE_FILES_BY_RANK) != 0};
}

Result<perdure_status> hand_out_files(SeriesHandle& series, std::int64_t request,
                                      const Result<FileChoice>& choice, const char** folder,
                                      std::int64_t* restored) {
  Session& session = series.session();
  Status arguments = require(static_cast<void*>(folder), "the place for the folder");
  arguments.also(status_of(choice));
  session.end_two_phase();
  PERDURE_TRY(session.group().agree(arguments));
  LentFolder& kept = series.files().restored();
  const auto unpack = [&](ShardSet& shards) -> Status {
    kept = {};
    Result<LentFolder> made = restore_files(session, shards, *choice);
    if (!made.ok()) {
      return made.error().within(
          fmt::format("cannot restore the files of version {}", shards.write().version));
    }
    kept = *std::move(made);
    return {};
  };
  PERDURE_ASSIGN(const auto version, series.selection().lend(request, unpack));
  if (!version.has_value()) {
    kept = {};
    return PERDURE_NO_CHECKPOINT;
  }
  *folder = kept.path().c_str();
  if (restored != nullptr) *restored = *version;
  return PERDURE_OK;
}

}  // namespace

perdure_status perdure_files_folder(perdure_checkpointer* checkpointer, const char** folder) {
  if (folder != nullptr) *folder = nullptr;
  return with_series(checkpointer,
                     [&](SeriesHandle& series) { return series.files().give_folder(folder); });
}

perdure_status perdure_files_add(perdure_checkpointer* checkpointer, const char* path) {
  return with_series(checkpointer, [&](SeriesHandle& series) { return series.files().add(path); });
}

perdure_status perdure_files_restore(perdure_checkpointer* checkpointer, int64_t version,
                                     const char** folder, int64_t* restored) {
  if (folder != nullptr) *folder = nullptr;
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return hand_out_files(series, version, FileChoice{}, folder, restored);
  });
}

perdure_status perdure_files_restore_from(perdure_checkpointer* checkpointer, int64_t version,
                                          const uint32_t* ranks, size_t count, uint32_t flags,
                                          const char** folder, int64_t* restored) {
  if (folder != nullptr) *folder = nullptr;
  return with_series(checkpointer, [&](SeriesHandle& series) {
    return hand_out_files(series, version, choice_of_files(ranks, count, flags), folder, restored);
  });
}

perdure_status perdure_files_discard(perdure_checkpointer* checkpointer) {
  return with_series(checkpointer, [](SeriesHandle& series) -> Status {
    series.files().restored() = {};
    return series.selection().end_lending();
  });
}
