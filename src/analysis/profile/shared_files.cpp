#include "analysis/profile/shared_files.hpp"

#include <algorithm>
#include <optional>

namespace perdure {
namespace {

std::int64_t add_up_to_most(std::int64_t a, std::int64_t b) {
  return b > 0 && a > INT64_MAX - b ? INT64_MAX : a + b;
}

/// One job's place among its files.
struct JobCursor {
  NamedProfile* job = nullptr;
  std::vector<DataFileBounds> bounds;
  std::size_t number = 0;
  std::optional<DataFileBlock> block;  ///< Of that number, once it is needed.
};

struct SharedFile {
  std::string path;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  struct Use {
    const std::string* job;
    bool reads;
    bool writes;
  };
  std::vector<Use> uses;
};

/// The first few of the files that it is offered in the order of their paths.
class MostRead {
 public:
  explicit MostRead(std::size_t count) : count_(count) {}

  bool would_take(std::int64_t bytes_read) const {
    return heap_.size() < count_ || bytes_read > heap_.front().bytes_read;
  }

  void take(SharedFile file) {
    heap_.push_back(std::move(file));
    std::ranges::push_heap(heap_, comes_first);
    if (heap_.size() <= count_) return;
    std::ranges::pop_heap(heap_, comes_first);
    heap_.pop_back();
  }

  std::vector<SharedFile> in_order() && {
    std::ranges::sort(heap_, comes_first);
    return std::move(heap_);
  }

 private:
  static bool comes_first(const SharedFile& a, const SharedFile& b) {
    return std::tie(b.bytes_read, a.path) < std::tie(a.bytes_read, b.path);
  }

  std::size_t count_;
  std::vector<SharedFile> heap_;
};

/// Reads the blocks that the jobs are at, and passes over the paths up to `done`.
Status catch_up(std::span<JobCursor> cursors, const std::optional<std::string>& done) {
  for (JobCursor& cursor : cursors) {
    if (!cursor.block) {
      PERDURE_ASSIGN(cursor.block, cursor.job->profile.data_file_block(cursor.number));
    }
    while (done && cursor.block->has_file() && cursor.block->file().path <= *done) {
      cursor.block->step();
    }
  }
  return {};
}

/// Gives `first` the jobs that are at the lowest path. Returns false once a block has run out.
bool find_first(std::span<JobCursor> cursors, std::vector<JobCursor*>& first) {
  first.clear();
  for (JobCursor& cursor : cursors) {
    if (!cursor.block->has_file()) return false;
    const int order =
        first.empty() ? 0 : cursor.block->file().path.compare(first[0]->block->file().path);
    if (order < 0) first.clear();
    if (order <= 0) first.push_back(&cursor);
  }
  return true;
}

void offer_file(std::span<JobCursor* const> users, MostRead& best) {
  std::int64_t bytes_read = 0;
  for (const JobCursor* user : users) {
    bytes_read = add_up_to_most(bytes_read, user->block->file().bytes_read);
  }
  if (!best.would_take(bytes_read)) return;
  SharedFile shared{std::string(users[0]->block->file().path), bytes_read};
  for (const JobCursor* user : users) {
    const DataFile file = user->block->file();
    shared.bytes_written = add_up_to_most(shared.bytes_written, file.bytes_written);
    shared.uses.push_back({&user->job->name, file.bytes_read > 0, file.bytes_written > 0});
  }
  best.take(std::move(shared));
}

/// Each turn deals with the paths up to the nearest end of a block.
Status merge_jobs(std::vector<JobCursor> cursors, MostRead& best) {
  std::optional<std::string> done;
  std::vector<JobCursor*> first;
  while (true) {
    std::erase_if(cursors, [](const JobCursor& it) { return it.number == it.bounds.size(); });
    if (cursors.size() < 2) return {};
    std::string end = cursors[0].bounds[cursors[0].number].last_path;
    std::int64_t most_bytes_read = 0;
    for (const JobCursor& cursor : cursors) {
      const DataFileBounds& bounds = cursor.bounds[cursor.number];
      if (bounds.last_path < end) end = bounds.last_path;
      most_bytes_read = add_up_to_most(most_bytes_read, bounds.most_bytes_read);
    }
    if (best.would_take(most_bytes_read)) {
      PERDURE_TRY(catch_up(cursors, done));
      while (find_first(cursors, first)) {
        if (first.size() > 1) offer_file(first, best);
        for (JobCursor* cursor : first) cursor->block->step();
      }
    }
    for (JobCursor& cursor : cursors) {
      if (cursor.bounds[cursor.number].last_path != end) continue;
      ++cursor.number;
      cursor.block.reset();
    }
    done = std::move(end);
  }
}

Answer::Names jobs_that(bool SharedFile::Use::*did, const SharedFile& file) {
  Answer::Names names;
  for (const SharedFile::Use& use : file.uses) {
    if (use.*did) names.push_back(*use.job);
  }
  return names;
}

}  // namespace

Result<Answer> find_shared_files(std::span<NamedProfile> jobs, std::size_t most_rows) {
  std::vector<JobCursor> cursors;
  for (NamedProfile& job : jobs) {
    PERDURE_ASSIGN(std::vector<DataFileBounds> bounds, job.profile.data_file_bounds());
    cursors.push_back({&job, std::move(bounds)});
  }
  // One more tells whether there are more.
  MostRead best(most_rows == all_rows ? all_rows : most_rows + 1);
  PERDURE_TRY(merge_jobs(std::move(cursors), best));

  Answer answer{{"file", "jobs", "bytes_read", "bytes_written", "read_by", "written_by"}};
  for (SharedFile& file : std::move(best).in_order()) {
    answer.rows.push_back({std::move(file.path), std::ssize(file.uses), file.bytes_read,
                           file.bytes_written, jobs_that(&SharedFile::Use::reads, file),
                           jobs_that(&SharedFile::Use::writes, file)});
  }
  answer.keep_first(most_rows);
  return answer;
}

}  // namespace perdure
