#include "cluster/redfish/system_request.hpp"

#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"

namespace perdure::fabric {
namespace {

constexpr std::uint64_t most_requested = 100'000;
constexpr std::uint64_t most_bytes = 1ULL << 52;
constexpr std::size_t most_needs = 64;
constexpr std::size_t most_rules = 16;

std::uint32_t small_count(Fields& fields, const std::string& key, std::uint32_t otherwise,
                          std::uint32_t least = 1) {
  return static_cast<std::uint32_t>(fields.count(key, otherwise, least, most_requested));
}

/// What all members of a constrained request have.
Need member_need(Fields& member, const char* kind, bool allows_more) {
  Fields own = member.own();
  Need need{.kind = kind,
            .count = small_count(member, "@Redfish.RequestedCount", 1),
            .model = member.text("Model"),
            .labels = own.labels("Labels"),
            .is_exact = !member.flag("@Redfish.AllowOverprovisioning", allows_more)};
  own.close();
  return need;
}

void read_storage(Fields& member, const char* key, bool allows_more, std::vector<Need>& needs) {
  const Need whole = member_need(member, kind::drive, allows_more);
  std::vector<Fields> drives = member.objects(key);
  if (drives.empty()) needs.push_back(whole);
  for (Fields& drive : drives) {
    Need& need = needs.emplace_back(member_need(drive, kind::drive, !whole.is_exact));
    need.count = static_cast<std::uint32_t>(
        std::min(std::uint64_t{need.count} * whole.count, most_requested));
    need.bytes = drive.count("CapacityBytes", 0, 0, most_bytes);
    drive.close_leniently();
  }
}

std::vector<Need> read_constraints(Fields& fields) {
  const bool allows_more = fields.flag("@Redfish.AllowOverprovisioning");
  std::vector<Need> needs;
  const auto each = [&](const char* key, auto read) {
    for (Fields& member : fields.object(key).objects("Members")) {
      read(member);
      member.close_leniently();
    }
  };
  each("Processors", [&](Fields& member) {
    constexpr std::array kinds{kind::compute, kind::compute, kind::gpu, kind::fpga, "accelerator"};
    const std::size_t type =
        member.choice("ProcessorType", {"CPU", "Core", "GPU", "FPGA", "Accelerator"});
    needs.emplace_back(member_need(member, kinds.at(type), allows_more)).cores =
        small_count(member, "TotalCores", 0);
  });
  each("Memory", [&](Fields& member) {
    needs.emplace_back(member_need(member, kind::memory, allows_more)).bytes =
        member.count("CapacityMiB", 0, 0, most_bytes / mib) * mib;
  });
  each("Storage", [&](Fields& member) { read_storage(member, "Drives", allows_more, needs); });
  each("SimpleStorage",
       [&](Fields& member) { read_storage(member, "Devices", allows_more, needs); });
  for (const char* const key : {"NetworkInterfaces", "EthernetInterfaces"}) {
    each(key,
         [&](Fields& member) { needs.push_back(member_need(member, kind::nic, allows_more)); });
  }
  return needs;
}

Rule read_rule(Fields& fields) {
  Rule rule{
      fields.identifier(fields.required("Kind")), small_count(fields, fields.required("Min"), 0, 0),
      small_count(fields, fields.required("Max"), 1), fields.identifier(fields.required("Metric"))};
  rule.grow_above = fields.number("GrowAbove", rule.grow_above, 1);
  rule.shrink_below =
      fields.number("ShrinkBelow", std::min(rule.shrink_below, rule.grow_above / 4), 1);
  rule.hold = fields.seconds("HoldSeconds", rule.hold);
  if (rule.most < rule.least) fields.refuse("Max", "is below Min");
  if (rule.grow_above <= rule.shrink_below) fields.refuse("GrowAbove", "must be above ShrinkBelow");
  fields.close();
  return rule;
}

/// Asks for pooled memory, and for hosts that have the rest themselves.
void follow_advice(Fields& workload, const Advisor& advisor, Order& order) {
  const std::string name = workload.text(workload.required("Name"));
  const double limit = workload.number("Slowdown", 1.15, 1000);
  const std::uint64_t stated = workload.count("Bytes", 0, 1, most_bytes);
  if (limit < 1) workload.refuse("Slowdown", "is a factor, of at least 1");
  if (!advisor) workload.refuse("Name", "needs a service that was started with --advice");
  workload.close();
  if (!workload.verdict().ok()) return;
  const Result<FarAdvice> advice = advisor(name, limit);
  if (!advice.ok()) return workload.refuse("Name", "has no advice: " + advice.error().message);

  const double scale = stated == 0 ? 1
                                   : static_cast<double>(stated) /
                                         static_cast<double>(std::max(advice->used_bytes, kib));
  const auto scaled = [&](std::uint64_t bytes) {
    return static_cast<std::uint64_t>(
        std::ceil(std::min(static_cast<double>(bytes) * scale, 0x1p60)));
  };
  std::uint64_t hosts = 0;
  for (const Need& need : order.needs) hosts += need.kind == kind::compute ? need.count : 0;
  for (Need& need : order.needs) {
    if (need.kind == kind::compute)
      need.host_bytes = scaled(advice->used_bytes - advice->freed_bytes) / hosts;
  }
  if (advice->freed_bytes > 0) {
    order.needs.push_back({.kind = kind::memory, .total_bytes = scaled(advice->pooled_bytes)});
  }
  order.profile->far_local = advice->freed_bytes > 0 ? advice->far_local : "1";
}

}  // namespace

Need read_need(Fields& fields) {
  Need need{.kind = fields.identifier(fields.required("Kind")),
            .count = small_count(fields, "Count", 1),
            .total_bytes = fields.count("TotalBytes", 0, 1, most_bytes),
            .model = fields.text("Model"),
            .labels = fields.labels("Labels"),
            .cores = small_count(fields, "Cores", 0),
            .bytes = fields.count("Bytes", 0, 0, most_bytes)};
  if (fields.has("Count") && fields.has("TotalBytes"))
    fields.refuse("Count", "can't go with TotalBytes");
  fields.close();
  return need;
}

void read_profile(Fields& own, Profile& profile) {
  profile.occupant = own.text("Occupant", profile.occupant);
  profile.spread = static_cast<Spread>(own.choice("FailureDomains", {"Any", "Together", "Apart"},
                                                  static_cast<std::size_t>(profile.spread)));
  if (const Names others = own.texts("ApartFrom"); own.has("ApartFrom"))
    profile.apart_from = others;
  if (own.has("Rules")) profile.rules.clear();
  for (Fields& rule : own.objects("Rules")) {
    const Rule read = read_rule(rule);
    // Two would undo each other's steps.
    if (std::ranges::count(profile.rules, read.kind, &Rule::kind) > 0)
      rule.refuse("Kind", "has a rule already");
    profile.rules.push_back(read);
  }
  if (profile.rules.size() > most_rules)
    own.refuse("Rules", fmt::format("takes up to {}", most_rules));
}

Order read_system_request(Fields& fields, const Advisor& advisor, Duration& patience) {
  Order order{.profile = Profile{fields.text("Name", "system"), fields.text("Description")}};
  order.profile->zone = fields.text("@Redfish.ZoneAffinity");
  Fields links = fields.object("Links");
  for (Fields& link : links.objects("ResourceBlocks"))
    order.named.push_back(link.member_of(uri::blocks));
  links.close_leniently();
  if (std::set(order.named.begin(), order.named.end()).size() < order.named.size()) {
    links.refuse("ResourceBlocks", "names a block twice");
  }
  order.needs = read_constraints(fields);

  Fields own = fields.own();
  for (Fields& need : own.objects("Needs")) order.needs.push_back(read_need(need));
  if (order.needs.size() > most_needs)
    own.refuse("Needs", fmt::format("takes up to {}", most_needs));
  read_profile(own, *order.profile);
  patience = std::max(patience, own.seconds("WaitSeconds", Duration(0)));
  if (Fields workload = own.object("Workload"); own.has("Workload"))
    follow_advice(workload, advisor, order);
  own.close();
  fields.close_leniently();
  if (order.named.empty() && order.needs.empty()) {
    links.required("ResourceBlocks");
    links.refuse("ResourceBlocks", "is empty, and there are no constraints");
  }
  return order;
}

}  // namespace perdure::fabric
