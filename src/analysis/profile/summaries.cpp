#include "analysis/profile/summaries.hpp"

#include <algorithm>

#include "analysis/events/event.hpp"
#include "analysis/profile/stragglers.hpp"

namespace perdure {
namespace {

// `io` is POSIX and stdio together. They don't overlap, as libc's own calls aren't seen.
constexpr const char* summary_tables = R"(
CREATE INDEX timeline_by_process ON timeline(process);
CREATE INDEX samples_by_process ON samples(process, time_ns);

CREATE TEMP VIEW named AS
  SELECT t.*, layer, effect, name, layer IN ('posix', 'stdio') AS io
  FROM process_totals t JOIN operations o ON o.id = t.operation;

CREATE TABLE usage AS
  SELECT process, max(time_ns) AS time_ns, max(cpu_ns) AS cpu_ns, max(runnable_ns) AS runnable_ns,
         max(resident_bytes) AS resident_bytes, max(device_bytes_read) AS device_bytes_read,
         max(device_bytes_written) AS device_bytes_written
  FROM samples GROUP BY process;

CREATE TABLE by_layer AS
  SELECT layer, sum(calls) AS calls,
         sum(calls * (effect = 'open')) AS opens,
         sum(calls * (effect = 'read')) AS reads,
         sum(calls * (effect = 'write')) AS writes,
         sum(bytes * (effect = 'read')) AS bytes_read,
         sum(bytes * (effect = 'write')) AS bytes_written,
         sum(busy_ns) / 1e9 AS seconds
  FROM named WHERE layer != 'phase' GROUP BY layer ORDER BY seconds DESC, layer;

CREATE TABLE by_operation AS
  SELECT layer, name AS operation, sum(calls) AS calls, sum(bytes) AS bytes,
         sum(busy_ns) / 1e9 AS seconds, sum(busy_ns) / 1e9 / sum(calls) AS mean_seconds
  FROM named WHERE layer != 'phase' GROUP BY layer, name ORDER BY seconds DESC, layer, name;

CREATE VIEW by_file AS
  SELECT layer, processes, calls, opens, bytes_read, bytes_written, busy_ns / 1e9 AS seconds,
         (SELECT path FROM files WHERE id = file) AS file
  FROM file_totals ORDER BY rowid;

CREATE TABLE by_rank AS
  SELECT rank, nullif(host, '') AS host, nullif(pid, 0) AS pid, io_seconds, mpiio_seconds, mpi_seconds, perdure_seconds,
         cpu_ns / 1e9 AS cpu_seconds, bytes_read, bytes_written, nullif(command, '') AS command
  FROM (SELECT process,
               sum(busy_ns) FILTER (WHERE io) / 1e9 AS io_seconds,
               sum(busy_ns) FILTER (WHERE layer = 'mpiio') / 1e9 AS mpiio_seconds,
               sum(busy_ns) FILTER (WHERE layer = 'mpi') / 1e9 AS mpi_seconds,
               sum(busy_ns) FILTER (WHERE layer = 'perdure') / 1e9 AS perdure_seconds,
               sum(bytes) FILTER (WHERE io AND effect = 'read') AS bytes_read,
               sum(bytes) FILTER (WHERE io AND effect = 'write') AS bytes_written
        FROM (SELECT process, busy_ns, bytes, layer, effect, io FROM named
              UNION ALL SELECT id, NULL, NULL, NULL, NULL, NULL FROM processes)
        GROUP BY process) t
  LEFT JOIN processes ON id = t.process LEFT JOIN usage USING (process)
  ORDER BY io_seconds DESC, mpi_seconds DESC, rank, process;

CREATE TABLE by_phase AS
  SELECT (SELECT name FROM operations WHERE id = span) AS phase,
         sum(calls) FILTER (WHERE layer = 'phase') AS times,
         sum(busy_ns) FILTER (WHERE layer = 'phase') / 1e9 AS seconds,
         sum(busy_ns) FILTER (WHERE io) / 1e9 AS io_seconds,
         sum(busy_ns) FILTER (WHERE layer = 'mpiio') / 1e9 AS mpiio_seconds,
         sum(busy_ns) FILTER (WHERE layer = 'mpi') / 1e9 AS mpi_seconds,
         sum(busy_ns) FILTER (WHERE layer = 'perdure') / 1e9 AS perdure_seconds,
         sum(bytes) FILTER (WHERE io AND effect = 'read') AS bytes_read,
         sum(bytes) FILTER (WHERE io AND effect = 'write') AS bytes_written
  FROM (SELECT *, iif(layer = 'phase', operation, phase) AS span FROM named)
  WHERE EXISTS (SELECT 1 FROM operations WHERE layer = 'phase')
  GROUP BY span ORDER BY seconds DESC, 1;
)";

// Peers are the ranks, or the processes of a run that has no ranks. All of MPI counts as one.
constexpr std::string_view peer_times = R"(
SELECT layer, iif(layer = 'mpi', 'waited for', name) AS what, min(id), sum(busy_ns)
FROM named JOIN processes ON id = process
WHERE rank IS NOT NULL OR NOT EXISTS (SELECT 1 FROM processes WHERE rank IS NOT NULL)
GROUP BY layer, what, ifnull(rank, id))";

Status write_stragglers(Database& index) {
  PERDURE_ASSIGN(const std::int64_t run_ns, index.number("SELECT duration_ns FROM run"));
  struct Found {
    std::pair<std::string, std::string> what;
    Straggler straggler;
  };
  std::vector<Found> found;
  std::pair<std::string, std::string> what;
  std::vector<PeerTime> times;
  const auto judge = [&] {
    const bool is_waiting = what.first == name_of(Layer::mpi);
    for (const Straggler& one : find_stragglers(std::exchange(times, {}), is_waiting, run_ns)) {
      found.push_back({what, one});
    }
  };
  PERDURE_ASSIGN(Statement select, index.prepare(peer_times));
  PERDURE_TRY(select.each([&](const Statement& row) {
    std::pair next{row.text(0), row.text(1)};
    if (next != what) judge();
    what = std::move(next);
    times.push_back({row.integer(2), row.integer(3)});
  }));
  judge();

  std::ranges::stable_sort(found, std::greater{},
                           [](const Found& one) { return one.straggler.lost_ns; });
  PERDURE_ASSIGN(Statement insert, index.prepare(R"(
      INSERT INTO stragglers SELECT rank, nullif(pid, 0), ?, ?, ? / 1e9, ? / 1e9, ? / 1e9
      FROM processes WHERE id = ?)"));
  for (const auto& [in, one] : found) {
    PERDURE_TRY(
        insert.with(in.first, in.second, one.busy_ns, one.usual_ns, one.lost_ns, one.peer).run());
  }
  return {};
}

}  // namespace

Status write_summaries(Database& index) {
  PERDURE_TRY(index.run(summary_tables));
  return write_stragglers(index);
}

}  // namespace perdure
