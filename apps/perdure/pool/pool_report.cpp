#include "pool/pool_report.hpp"

#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "output/table.hpp"

namespace perdure::cli {
namespace {

constexpr std::array<const char*, 3> pool_states{"serving", "draining", "drained"};

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace

Json::Object pool_json(const std::string& address, const remote::PoolStatus& status) {
  const auto tenant_json = [](const remote::TenantStatus& one) {
    return Json::Object{{"name", one.name},
                        {"used_bytes", one.used_bytes},
                        {"quota_bytes", one.quota == 0 ? Json() : Json(one.quota)},
                        {"objects", one.objects},
                        {"leases", one.leases},
                        {"moved_to", text_or_null(one.moved_to)}};
  };
  return {{"address", address},
          {"source", status.source},
          {"state", pool_states.at(static_cast<std::size_t>(status.state))},
          {"size_bytes", status.size},
          {"held_bytes", status.held_bytes},
          {"used_bytes", status.used_bytes},
          {"bytes_read", status.bytes_read},
          {"bytes_written", status.bytes_written},
          {"drained_to", text_or_null(status.drained_to)},
          {"drain_failure", text_or_null(status.drain_failure)},
          {"names", json_array(status.tenants, tenant_json)}};
}

std::string describe_pool(const std::string& address, const remote::PoolStatus& status) {
  std::string text =
      fmt::format("{} lends {} of {}, of which {} is in use", address, format_size(status.size),
                  printable(status.source), format_size(status.used_bytes));
  if (status.held_bytes > status.size) {
    text += fmt::format("; it gives back another {} as that is freed",
                        format_size(status.held_bytes - status.size));
  }
  if (status.state != remote::PoolStatus::State::serving) {
    text += fmt::format("; it is {} to {}", pool_states.at(static_cast<std::size_t>(status.state)),
                        printable(status.drained_to));
  }
  return text;
}

void print_pool(const std::string& address, const remote::PoolStatus& status) {
  fmt::print("{}\n", describe_pool(address, status));
  if (!status.drain_failure.empty()) {
    fmt::print("  its last drain failed: {}\n", printable(status.drain_failure));
  }
  if (status.tenants.empty()) return;
  const bool has_moved = !status.drained_to.empty();
  Table table({{"NAME"},
               {"USED", Align::right},
               {"QUOTA", Align::right},
               {"OBJECTS", Align::right},
               {"LEASES", Align::right},
               {has_moved ? "MOVED TO" : ""}});
  for (const remote::TenantStatus& one : status.tenants) {
    table.add({printable(one.name), format_size(one.used_bytes),
               one.quota == 0 ? "-" : format_size(one.quota), std::to_string(one.objects),
               std::to_string(one.leases), printable(one.moved_to)});
  }
  table.print("  ");
}

}  // namespace perdure::cli
