#include "analysis/profile/profile.hpp"

#include "analysis/profile/index_builder.hpp"
#include "analysis/profile/index_file.hpp"
#include "analysis/profile/index_reading.hpp"

namespace perdure {

struct Profile::State {
  std::string path;
  TraceReader reader;
  IndexFile file;
  OpenIndex index;
  std::vector<std::string> warnings;
  bool is_fresh = false;
  bool is_ready_for_sql = false;

  Status take(OpenIndex opened) {
    index = std::move(opened);
    is_ready_for_sql = false;
    // Built-in questions read few pages twice, and fresh memory costs more than reading one.
    PERDURE_TRY(index.database.run("PRAGMA cache_size = 16"));
    PERDURE_ASSIGN(warnings, read_warnings(index.database));
    if (index.path.empty()) {
      warnings.emplace_back(
          "its index can't be kept, so each command reads it anew; set XDG_CACHE_HOME to a folder "
          "that can be written");
    }
    return {};
  }

  Status build() {
    is_fresh = true;
    const auto fill = [&](Database& empty, std::unique_ptr<File> spill) -> Status {
      PERDURE_ASSIGN(const auto builder, IndexBuilder::start(empty, std::move(spill)));
      PERDURE_TRY(reader(path, *builder));
      return builder->finish();
    };
    PERDURE_ASSIGN(OpenIndex built, file.build(fill));
    return take(std::move(built));
  }

  /// Tries once more with a new index, if the one that was found is damaged.
  template <class Read>
  std::invoke_result_t<Read, Database&> reading(Read read) {
    if (auto result = read(index.database); is_fresh || !result.is(ErrorKind::damaged)) {
      return result;
    }
    PERDURE_TRY(build());
    return read(index.database);
  }
};

Result<Profile> Profile::open(const std::string& path, TraceReader reader, bool is_recording) {
  PERDURE_ASSIGN(IndexFile file, IndexFile::of(path, is_recording));
  auto state = std::make_unique<State>(State{path, std::move(reader), std::move(file)});
  std::optional<OpenIndex> found = state->file.find();
  if (!found || !state->take(*std::move(found)).ok()) PERDURE_TRY(state->build());
  return Profile(std::move(state));
}

Profile::Profile(std::unique_ptr<State> state) : state_(std::move(state)) {}
Profile::Profile(Profile&& other) noexcept = default;
Profile& Profile::operator=(Profile&& other) noexcept = default;
Profile::~Profile() = default;

const std::vector<std::string>& Profile::warnings() const { return state_->warnings; }

const std::string& Profile::index_path() const { return state_->index.path; }

Result<RunSummary> Profile::summary() { return state_->reading(read_summary); }

Status Profile::each_event(TraceId process, const std::function<bool(const TraceEvent&)>& visit) {
  std::uint64_t visited = 0;
  return state_->reading([&](Database& index) -> Status {
    PERDURE_ASSIGN(auto rows, read_events(index, {process, process}));
    for (std::uint64_t number = 0;; ++number) {
      PERDURE_ASSIGN(const EventRow* const row, rows.next());
      if (row == nullptr) return {};
      if (number < visited) continue;
      ++visited;
      if (!visit(event_of(*row))) return {};
    }
  });
}

Result<std::vector<UsageSample>> Profile::samples(TraceId process) {
  return state_->reading([&](Database& index) { return read_samples(index, process); });
}

Result<std::vector<DataFileBounds>> Profile::data_file_bounds() {
  return state_->reading(read_data_file_bounds);
}

Result<DataFileBlock> Profile::data_file_block(std::size_t number) {
  return state_->reading([&](Database& index) { return DataFileBlock::read(index, number); });
}

Result<Answer> Profile::select(std::string_view sql, std::size_t most_rows) {
  return state_->reading([&](Database& index) -> Result<Answer> {
    if (!state_->is_ready_for_sql) PERDURE_TRY(prepare_for_sql(index));
    state_->is_ready_for_sql = true;
    return answer_sql(index, sql, most_rows);
  });
}

Result<Answer> Profile::look_up(std::string_view sql, std::size_t most_rows) {
  return state_->reading([&](Database& index) { return answer_sql(index, sql, most_rows); });
}

Result<Answer> Profile::window(std::int64_t from_ns, std::int64_t to_ns) {
  return state_->reading([&](Database& index) { return answer_window(index, from_ns, to_ns); });
}

}  // namespace perdure
