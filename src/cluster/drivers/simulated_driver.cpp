// Racks that exist only in a database, which stands for the hardware: it outlives the service, and
// others may change it.

#include <random>

#include "base/text.hpp"
#include "cluster/drivers/driver_parts.hpp"

namespace perdure::fabric {
namespace {

constexpr DatabaseFormat simulation_format{"a simulated fabric", 0x50645369, 1, R"(
  CREATE TABLE devices (id TEXT PRIMARY KEY, kind TEXT, model TEXT DEFAULT '', zone TEXT,
    enclosure TEXT, domain TEXT, cores DEFAULT 0, bytes DEFAULT 0, watts DEFAULT 0,
    failed DEFAULT 0, in_use DEFAULT 0, holder TEXT DEFAULT '', paths TEXT DEFAULT 'a b',
    path TEXT DEFAULT 'a') WITHOUT ROWID;
  CREATE TABLE enclosures (id TEXT PRIMARY KEY, budget_watts, base_watts, is_on);
  -- After that many more steps, each of the next `times` fails. With `hangs`, it never returns.
  CREATE TABLE faults (after_steps INTEGER, times INTEGER DEFAULT 1, hangs DEFAULT 0);)"};

struct Shelf {
  const char* kind;
  const char* name;
  const char* model;
  std::uint32_t count;
  std::uint32_t cores;
  std::uint64_t bytes;
  double watts;
  double budget_watts;
};

/// Each half of a rack has one of each, on its own power feed. That makes 50 blocks a rack.
constexpr std::array<Shelf, 5> shelves{{
    {kind::compute, "host", "Sim CPU-64", 4, 64, 256 * gib, 450, 2500},
    {kind::gpu, "gpu", "Sim GPU-80", 8, 0, 80 * gib, 500, 4400},
    {kind::memory, "memory", "Sim CXL-64", 6, 0, 64 * gib, 20, 400},
    {kind::drive, "drive", "Sim NVMe-4", 5, 0, 4096 * gib, 15, 300},
    {kind::nic, "nic", "Sim NIC-400", 2, 0, 0, 25, 200},
}};
constexpr double shelf_watts = 120;

Status build_racks(Database& database, std::uint32_t racks) {
  PERDURE_ASSIGN(Statement device,
                 database.prepare("INSERT INTO devices (id, kind, model, zone, enclosure, domain, "
                                  "cores, bytes, watts) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"));
  PERDURE_ASSIGN(Statement enclosure, database.prepare("INSERT INTO enclosures VALUES (?,?,?,1)"));
  for (std::uint32_t half = 0; half < 2 * racks; ++half) {
    const std::string zone = fmt::format("r{}", half / 2 + 1);
    const std::string domain = zone + "ab"[half % 2];
    for (const Shelf& shelf : shelves) {
      const std::string name = fmt::format("{}-{}", domain, shelf.name);
      PERDURE_TRY(enclosure.with(name, shelf.budget_watts, shelf_watts).run());
      for (std::uint32_t slot = 1; slot <= shelf.count; ++slot) {
        device.with(name + std::to_string(slot), shelf.kind, shelf.model, zone, name, domain,
                    shelf.cores, shelf.bytes, shelf.watts);
        PERDURE_TRY(device.run());
      }
    }
  }
  return {};
}

Device device_in(const Statement& row) {
  Device device{.id = row.text(0),
                .kind = row.text(1),
                .model = row.text(2),
                .zones = {row.text(3)},
                .enclosure = row.text(4),
                .domain = row.text(5),
                .cores = static_cast<std::uint32_t>(row.integer(6)),
                .bytes = static_cast<std::uint64_t>(row.integer(7)),
                .watts = row.real(8),
                .health = row.integer(9) != 0 ? Health::critical : Health::ok,
                .is_in_use = row.integer(10) != 0,
                .holder = row.text(11),
                .path = row.text(13)};
  const std::string paths = row.text(12);
  for (const std::string_view path : split(paths, ' ')) {
    if (!path.empty()) device.paths.emplace_back(path);
  }
  return device;
}

class SimulatedDriver final : public BufferingDriver {
 public:
  SimulatedDriver(Database database, Duration delay, std::uint32_t failures, std::uint32_t seed)
      : database_(std::move(database)), delay_(delay), failure_percent_(failures), random_(seed) {}

  Result<Inventory> inventory() override {
    Inventory found;
    PERDURE_ASSIGN(Statement devices, database_.prepare("SELECT * FROM devices"));
    PERDURE_TRY(
        devices.each([&](const Statement& row) { found.devices.push_back(device_in(row)); }));
    PERDURE_ASSIGN(Statement enclosures, database_.prepare("SELECT * FROM enclosures"));
    PERDURE_TRY(enclosures.each([&](const Statement& row) {
      found.enclosures.push_back(
          {row.text(0), row.real(1), row.real(2), true, row.integer(3) != 0});
    }));
    return found;
  }

  Status stage(const Change& change) override {
    PERDURE_TRY(step());
    return BufferingDriver::stage(change);
  }

 private:
  /// Each change is made alone, as on a fabric without transactions.
  Status carry_out(const std::vector<Change>& changes) override {
    for (const Change& change : changes) {
      PERDURE_TRY(step());
      real_clock().sleep(delay_);
      PERDURE_TRY(make(change));
    }
    return step();
  }

  Status make(const Change& change) {
    // In the order of Change::Action.
    constexpr std::array<std::string_view, 5> statements{
        "UPDATE devices SET holder = ?2, path = iif(instr(paths, path), path, substr(paths, 1, 1)) "
        "WHERE id = ?1 AND holder = '' AND NOT failed AND paths <> '' AND enclosure NOT IN "
        "(SELECT id FROM enclosures WHERE id = enclosure AND NOT is_on)",
        "UPDATE devices SET holder = '', in_use = 0 WHERE id = ?1 AND holder = ?2",
        "UPDATE devices SET path = ?2 WHERE id = ?1 AND instr(paths, ?2)",
        "UPDATE enclosures SET is_on = 1 WHERE id = ?1 AND ?2 = ''",
        "UPDATE enclosures SET is_on = 0 WHERE id = ?1 AND ?2 = '' AND NOT EXISTS "
        "(SELECT 1 FROM devices WHERE enclosure = ?1 AND holder <> '')"};
    PERDURE_TRY(database_.execute(statements.at(static_cast<std::size_t>(change.action)),
                                  change.subject, change.object));
    PERDURE_ASSIGN(const std::int64_t changed, database_.number("SELECT changes()"));
    if (changed == 1) return {};
    return make_error(ErrorKind::busy, "{} is missing, faulty, unpowered or held by another",
                      change.subject);
  }

  Status step() {
    const Error fault{ErrorKind::io, "a simulated fault"};
    if (random_() % 100 < failure_percent_) return fault;
    PERDURE_ASSIGN(const auto planned, database_.number("SELECT count(*) FROM faults"));
    if (planned == 0) return {};
    PERDURE_TRY(database_.run("UPDATE faults SET after_steps = after_steps - 1"));
    while (database_.number("SELECT hangs FROM faults WHERE after_steps < 0").value_or(0) != 0) {
      real_clock().sleep(std::chrono::milliseconds(10));
    }
    PERDURE_ASSIGN(const auto due, database_.number("SELECT count(*) FROM faults WHERE "
                                                    "after_steps < 0 AND after_steps >= -times"));
    return due > 0 ? Status(fault) : Status();
  }

  Database database_;
  Duration delay_;
  std::uint32_t failure_percent_;
  std::mt19937 random_;
};

}  // namespace

MadeDriver make_simulated_driver(DriverOptions& options, const std::string& path) {
  const std::uint32_t racks = options.number("racks", 2, 2000);
  const Duration delay = options.time("delay", std::chrono::milliseconds(10));
  const std::uint32_t failures = options.number("fail-percent", 0, 100);
  const std::uint32_t seed = options.number("seed", 1, UINT32_MAX);
  PERDURE_TRY(options.check());
  PERDURE_ASSIGN(Database database,
                 Database::open(path, simulation_format, Database::Access::create));
  PERDURE_TRY(database.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"));
  PERDURE_ASSIGN(const auto built, database.number("SELECT count(*) FROM enclosures"));
  if (built == 0) PERDURE_TRY(database.transaction([&] { return build_racks(database, racks); }));
  return std::make_unique<SimulatedDriver>(std::move(database), delay, failures, seed);
}

Status simulate_fault(const std::string& folder, const std::string& block,
                      const std::string& what) {
  const std::map<std::string, const char*> statements{
      {"fail", "UPDATE devices SET failed = 1 WHERE id = ?"},
      {"repair", "UPDATE devices SET failed = 0, paths = 'a b' WHERE id = ?"},
      {"cut-path", "UPDATE devices SET paths = trim(replace(paths, path, '')) WHERE id = ?"},
      {"unplug", "DELETE FROM devices WHERE id = ?"}};
  if (!statements.contains(what)) {
    return make_error(ErrorKind::invalid_argument,
                      "{} is none of fail, repair, cut-path and unplug", in_quotes(what));
  }
  const std::size_t dash = block.find('-');
  const std::string path =
      fmt::format("{}/simulated-{}.db", folder, as_identifier(block.substr(0, dash)));
  const Error unknown =
      make_error(ErrorKind::not_found, "{} has no simulated block {}", folder, in_quotes(block));
  Result<Database> database = Database::open(path, simulation_format, Database::Access::write);
  if (database.is(ErrorKind::not_found)) return unknown;
  PERDURE_TRY(database);
  PERDURE_TRY(database->execute(statements.at(what), block.substr(dash + 1)));
  return database->number("SELECT changes()").value_or(0) == 1 ? Status() : Status(unknown);
}

}  // namespace perdure::fabric
