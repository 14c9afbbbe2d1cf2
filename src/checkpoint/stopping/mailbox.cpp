#include "checkpoint/stopping/mailbox.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "checkpoint/engine/protocol.hpp"
#include "checkpoint/stopping/record.hpp"
#include "storage/tiers/bucket_tier.hpp"
#include "storage/tiers/pool_tier.hpp"

namespace perdure {
namespace {

constexpr std::string_view report_suffix = ".report";

std::string order_path(const std::string& mailbox) { return mailbox + "/order"; }

bool is_done_with(const Report& report) {
  return report.is_closed && report.is_drained && !report.has_stopped;
}

}  // namespace

std::string find_mailbox() {
  for (const char* const name : {mailbox_variable, forwarded_mailbox_variable}) {
    if (const char* const path = std::getenv(name)) return path;
  }
  return "";
}

std::string pack_address(StoreAddress address) {
  for (const ModuleSettings& module : address.policy.modules) {
    if (!module.options.empty()) return "";
  }
  if (!address.credentials.empty()) address.credentials = {""};
  address.ranks = 1;
  address.node_ranks.clear();
  return fmt::format("{}{}", text_of(protocol::greeting()),
                     text_of(protocol::encode(protocol::Join{std::move(address)})));
}

std::optional<StoreAddress> unpack_address(const std::string& packed) {
  const Bytes greeting = protocol::greeting();
  if (!packed.starts_with(text_of(greeting))) return std::nullopt;
  std::optional<protocol::Message> message =
      protocol::decode(bytes_of(packed).subspan(greeting.size()));
  auto* const join = message ? std::get_if<protocol::Join>(&*message) : nullptr;
  if (join == nullptr) return std::nullopt;
  StoreAddress& address = join->store;
  if (!address.credentials.empty()) {
    address.credentials = aws_environment_of_process();
    address.credentials.push_back(pool_credential_of_process());
  }
  return std::move(address);
}

Status post_report(const std::string& mailbox, std::uint64_t session, const Report& report) {
  return record::write(fmt::format("{}/{:016x}{}", mailbox, session, report_suffix), report,
                       record::owner_only);
}

Result<Order> read_order(const std::string& mailbox) {
  return record::read<Order>(order_path(mailbox));
}

Result<Mailbox> Mailbox::create(std::string path) {
  if (::mkdir(path.c_str(), S_IRWXU) != 0) return system_failure("create", path, errno);
  return Mailbox(std::move(path));
}

Status Mailbox::post(const Order& order) const {
  return record::write(order_path(path_), order, record::owner_only);
}

std::vector<Report> Mailbox::read_reports() {
  for (const DirectoryEntry& entry : real_file_system().list(path_).value_or({})) {
    if (!entry.name.ends_with(report_suffix)) continue;
    const std::string path = path_ + '/' + entry.name;
    Result<Report> report = record::read<Report>(path);
    if (!report.ok()) continue;
    if (report->is_closed) (void)real_file_system().remove_file(path);
    reports_[entry.name] = *std::move(report);
  }
  WallTime last_done;
  for (const auto& [name, report] : reports_) {
    if (is_done_with(report)) last_done = std::max(last_done, report.written);
  }
  std::erase_if(reports_, [&](const auto& entry) {
    return is_done_with(entry.second) && entry.second.written < last_done;
  });
  std::vector<Report> reports;
  reports.reserve(reports_.size());
  for (const auto& [name, report] : reports_) reports.push_back(report);
  return reports;
}

}  // namespace perdure
