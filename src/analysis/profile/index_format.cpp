#include "analysis/profile/index_format.hpp"

#include "kernels/hash.hpp"

namespace perdure {

// Ids count from 0, and -1 stands for none. The summaries, whose names start with "by_", are made
// in summaries.cpp.
const DatabaseFormat index_format{.name = "the index of a profile",
                                  .id = 0x50524958,  // "PRIX"
                                  .version = 2,
                                  .schema = R"(
CREATE TABLE seal(stamp TEXT, modified INTEGER);
CREATE TABLE run(source TEXT, command TEXT, ranks INTEGER, began_ns INTEGER, duration_ns INTEGER,
                 events INTEGER);
CREATE TABLE warnings(message TEXT);
CREATE TABLE processes(id INTEGER PRIMARY KEY, rank INTEGER, host TEXT, pid INTEGER, command TEXT);
CREATE TABLE operations(id INTEGER PRIMARY KEY, layer TEXT, effect TEXT, name TEXT);
CREATE TABLE files(id INTEGER PRIMARY KEY, path TEXT);
CREATE TABLE sites(id INTEGER PRIMARY KEY, place TEXT);
CREATE TABLE samples(process INTEGER, time_ns INTEGER, cpu_ns INTEGER, runnable_ns INTEGER,
                     resident_bytes INTEGER, device_bytes_read INTEGER,
                     device_bytes_written INTEGER);
CREATE TABLE timeline(id INTEGER PRIMARY KEY, process INTEGER, first_ns INTEGER, last_ns INTEGER,
                      sums BLOB, checksum INTEGER);
CREATE TABLE stretches(process INTEGER, first_ns INTEGER, last_ns INTEGER, sums BLOB,
                       checksum INTEGER, first_block INTEGER, last_block INTEGER);
CREATE TABLE event_blocks(id INTEGER PRIMARY KEY, packed BLOB, checksum INTEGER);
CREATE TABLE total_blocks(packed BLOB, checksum INTEGER);
CREATE TABLE process_totals(process INTEGER, phase INTEGER, operation INTEGER, calls INTEGER,
                            bytes INTEGER, busy_ns INTEGER);
CREATE TABLE file_totals(file INTEGER, layer TEXT, processes INTEGER, calls INTEGER, opens INTEGER,
                         bytes_read INTEGER, bytes_written INTEGER, busy_ns INTEGER);
CREATE TABLE data_files(id INTEGER PRIMARY KEY, last_path TEXT, most_bytes_read INTEGER);
CREATE TABLE data_file_blocks(id INTEGER PRIMARY KEY, packed BLOB, checksum INTEGER, text BLOB,
                              text_checksum INTEGER);
CREATE TABLE stragglers(rank INTEGER, pid INTEGER, layer TEXT, operation TEXT, seconds REAL,
                        usual_seconds REAL, lost_seconds REAL);
)",
                                  .written_once = true};

std::int64_t checksum_of_block(ByteView block) {
  return static_cast<std::int64_t>(hash_bytes(block).low);
}

Result<ByteView> checked_block(const Statement& statement, int column) {
  const ByteView block = statement.blob(column);
  if (checksum_of_block(block) == statement.integer(column + 1)) return block;
  return Error{ErrorKind::damaged, "a block of the profile's index fails its checksum"};
}

}  // namespace perdure
