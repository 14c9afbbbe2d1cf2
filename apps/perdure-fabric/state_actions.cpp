// What works on a service's folder, and needs no login.

#include "actions.hpp"
#include "base/file_system.hpp"
#include "base/log.hpp"
#include "cluster/drivers/drivers.hpp"
#include "cluster/fabric/records.hpp"
#include "connection.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter backup_argument{"FILE", Arity::required, "The backup"};
constexpr Parameter fault_argument{"WHAT", Arity::required, "fail, repair, cut-path or unplug"};
constexpr Parameter faulty_argument{"BLOCK", Arity::required, "A simulated one"};

Result<Exit> back_up(const Arguments& arguments) {
  PERDURE_ASSIGN(const std::string folder, state_folder(arguments));
  const std::string path = arguments.text(backup_argument);
  const Status copied = fabric::Ledger::copy(folder + "/fabric.db", path);
  if (copied.is(ErrorKind::exists))
    return make_error(ErrorKind::exists, "{} exists; give the backup a new name", path);
  PERDURE_TRY(copied);
  return report_result(arguments, {{"folder", folder}, {"file", path}},
                       fmt::format("backed up {} to {}", folder, path));
}

Result<Exit> restore_backup(const Arguments& arguments) {
  PERDURE_ASSIGN(const std::string folder, state_folder(arguments));
  FileSystem& files = real_file_system();
  // The lock makes the folder, which a mistyped name shouldn't leave behind.
  PERDURE_TRY(files.open(arguments.text(backup_argument)));
  PERDURE_ASSIGN(const Descriptor lock, lock_state(folder));
  const std::string live = folder + "/fabric.db";
  const std::string checked = folder + "/restored.db";
  for (const char* const end : {"", "-wal", "-shm"}) (void)files.remove_file(checked + end);
  PERDURE_TRY(fabric::Ledger::copy(arguments.text(backup_argument), checked));
  {
    PERDURE_ASSIGN(const auto ledger, fabric::Ledger::open(checked));
    PERDURE_TRY(fabric::drop_intents(*ledger));
    // They say what the hardware is doing, which a restore doesn't turn back.
    if (files.exists(live).value_or(false)) {
      const auto current = fabric::Ledger::open(live);
      const Status taken =
          current.ok() ? ledger->take_from(**current, fabric::notes_kind) : current.error();
      if (!taken.ok())
        warn(taken.error().message + "; local systems since the backup are forgotten");
    }
  }
  const std::string aside =
      fmt::format("{}/replaced-{}.db", folder, real_clock().wall().time_since_epoch().count());
  PERDURE_ASSIGN(const bool replaces, files.exists(live));
  // With no file in place, a crash would have the service start empty.
  if (replaces) PERDURE_TRY(files.link(live, aside));
  // The old log must never meet the new file.
  for (const char* const end : {"-wal", "-shm"}) {
    const Status moved = files.rename(live + end, aside + end);
    if (!moved.is(ErrorKind::not_found)) PERDURE_TRY(moved);
  }
  PERDURE_TRY(files.sync_directory(folder));
  PERDURE_TRY(files.rename(checked, live));
  PERDURE_TRY(files.sync_directory(folder));
  return report_result(
      arguments, {{"folder", folder}, {"moved_to", replaces ? Json(aside) : Json()}},
      fmt::format("restored {}{}", folder, replaces ? "; what it held is in " + aside : ""));
}

Result<Exit> cause_fault(const Arguments& arguments) {
  PERDURE_ASSIGN(const std::string folder, state_folder(arguments));
  PERDURE_TRY(fabric::simulate_fault(folder, arguments.text(faulty_argument),
                                     arguments.text(fault_argument)));
  return Exit::success;
}

}  // namespace

std::vector<Verb> state_actions() {
  return {{"backup",
           "Copy the service's state to a file, even while it runs",
           {backup_argument, json_flag, state_option},
           back_up},
          {"restore",
           "Put a backup in place, while the service is stopped",
           {backup_argument, json_flag, state_option},
           restore_backup},
          {"fault",
           "Have something happen to simulated hardware",
           {fault_argument, faulty_argument, state_option},
           cause_fault}};
}

}  // namespace perdure::cli
