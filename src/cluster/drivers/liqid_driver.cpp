// One group of a Liqid director, through version 2 of its REST API. A system is a machine.

#include <algorithm>

#include "base/text.hpp"
#include "cluster/drivers/driver_parts.hpp"

namespace perdure::fabric {
namespace {

using namespace http;

struct LiqidType {
  std::string_view types;  ///< Between spaces.
  const char* kind;
  const char* relation;
  const char* details;
};

constexpr std::array<LiqidType, 6> liqid_types{{
    {" compute cpu ", kind::compute, "compute", "cpu"},
    {" gpu gcpu ", kind::gpu, "gpu", "gpu"},
    {" fpga ", kind::fpga, "fpga", "fpga"},
    {" mem ", kind::memory, "memory", "mem"},
    {" ssd targ ", kind::drive, "storage", "ssd"},
    {" link nic eth infi iba fibr fch ", kind::nic, "network", "link"},
}};

const LiqidType* liqid_type_of(const Document& status) {
  const std::string word = ' ' + text_at(status, "device_type") + ' ';
  const auto* const found = std::ranges::find_if(liqid_types, [&](const LiqidType& one) {
    return one.types.find(word) != std::string_view::npos;
  });
  return found == liqid_types.end() ? nullptr : found;
}

const Document* item_where(const Document& items, const char* key, const std::string& value) {
  for (const Document& item : items) {
    if (text_at(item, key) == value) return &item;
  }
  return nullptr;
}

class LiqidDriver final : public BufferingDriver {
 public:
  LiqidDriver(const RedfishClient::Options& service, std::string group, Notes notes)
      : origin_(service.origin),
        client_(service.connection),
        group_name_(std::move(group)),
        notes_(std::move(notes)) {}

  Result<Inventory> inventory() override {
    PERDURE_ASSIGN(const Document groups, call("GET", "group"));
    const Document* const group = item_where(groups, "group_name", group_name_);
    if (group == nullptr) {
      return make_error(ErrorKind::not_found, "the director has no group {}",
                        in_quotes(group_name_));
    }
    group_ = *group;
    PERDURE_ASSIGN(statuses_, call("GET", "status"));
    PERDURE_ASSIGN(const Document members,
                   call("GET", fmt::format("predevice?grp_id={}", count_at(group_, "grp_id"))));
    std::map<const LiqidType*, Document> details;
    Inventory found;
    for (const Document& member : members) {
      const std::string name = text_at(member, "name");
      const Document* const status = item_where(statuses_, "name", name);
      const LiqidType* const type = status ? liqid_type_of(*status) : nullptr;
      if (type == nullptr) continue;
      if (!details.contains(type)) {
        PERDURE_ASSIGN(details[type], call("GET", fmt::format("device/info/{}", type->details)));
      }
      const Document* const detail = item_where(details[type], "name", name);
      const bool is_held = whole_number<int>(text_at(member, "mach_id")).has_value();
      found.devices.push_back(
          {.id = name,
           .kind = type->kind,
           .model = detail ? text_at(*detail, "model") : "",
           .labels = {{"vendor", text_at(*status, "vid")}, {"device", text_at(*status, "did")}},
           .enclosure = "switch-" + text_at(*status, "swit_gid"),
           .holder = is_held ? text_at(member, "mname") : ""});
    }
    return found;
  }

  /// The director keeps an edit open until it is told otherwise, whoever has died.
  Status abort() override {
    PERDURE_TRY(BufferingDriver::abort());
    PERDURE_ASSIGN(const auto open, notes_.read());
    if (open.empty()) return {};
    PERDURE_TRY(inventory());
    for (const auto& [name, why] : open) {
      PERDURE_ASSIGN(const Document machine, find_machine(name));
      if (!machine.is_null()) {
        // It refuses if none is open.
        const Status cancelled = status_of(call("POST", "fabric/edit/cancel", machine));
        if (!cancelled.is(ErrorKind::busy)) PERDURE_TRY(cancelled);
        PERDURE_TRY(delete_if_empty(machine));
      }
      PERDURE_TRY(notes_.write({{name, ""}}));
    }
    return {};
  }

 private:
  /// The `data` of the answer. A refusal is `busy`.
  Result<Document> call(const std::string& method, const std::string& path,
                        const Document& body = nullptr) {
    PERDURE_ASSIGN(const Response response, client_.call({method,
                                                          origin_ + "/liqid/api/v2/" + path,
                                                          {{"Content-Type", "application/json"}},
                                                          body.is_null() ? "" : text_of(body)}));
    const Document answer = parse_document(response.body).value_or(Document());
    const auto& errors = items_at(answer, "response/errors");
    if (!errors.empty()) {
      return make_error(ErrorKind::busy, "{} {}: {}", method, path,
                        printable(text_at(errors[0], "message")));
    }
    if (response.is_success() && answer.contains("response")) {
      return Document(items_at(answer, "response/data"));
    }
    return make_error(ErrorKind::io, "{} {} gave status {}", method, path, response.status);
  }

  /// Null if the group has none of that name.
  Result<Document> find_machine(const std::string& name) {
    PERDURE_ASSIGN(const Document machines, call("GET", "machine"));
    for (const Document& machine : machines) {
      const bool is_ours = part_at(machine, "grp_id") == part_at(group_, "grp_id");
      if (is_ours && text_at(machine, "mach_name") == name) return machine;
    }
    return Document();
  }

  Result<Document> provide_machine(const std::string& name) {
    PERDURE_ASSIGN(Document machine, find_machine(name));
    if (!machine.is_null()) return machine;
    PERDURE_ASSIGN(const Document next, call("GET", "machine/nextid"));
    const auto id = whole_number<int>(next.empty() ? "" : text_at(next[0], ""));
    if (!id) return Error{ErrorKind::io, "the director gave no id for a new machine"};
    PERDURE_ASSIGN(const Document made, call("POST", "machine",
                                             {{"grp_id", part_at(group_, "grp_id")},
                                              {"mach_id", *id},
                                              {"mach_name", name},
                                              {"comp_name", name}}));
    if (made.empty()) return Error{ErrorKind::io, "the director made no machine"};
    return made[0];
  }

  Status delete_if_empty(const Document& machine) {
    PERDURE_ASSIGN(const Inventory now, inventory());
    if (std::ranges::count(now.devices, text_at(machine, "mach_name"), &Device::holder) > 0)
      return {};
    return status_of(call("DELETE", fmt::format("machine/{}", count_at(machine, "mach_id"))));
  }

  Status carry_out(const std::vector<Change>& changes) override {
    PERDURE_ASSIGN(const Inventory before, inventory());
    PERDURE_TRY(holders_after(holders_in(before.devices), changes));
    // An edit is of one machine. Those that give up devices come first, as their changes do.
    for (auto first = changes.begin(); first != changes.end();) {
      const auto last = std::find_if(first, changes.end(), [&](const Change& change) {
        return change.object != first->object;
      });
      PERDURE_TRY(edit_machine({first, last}));
      first = last;
    }
    return {};
  }

  Status edit_machine(std::span<const Change> changes) {
    const std::string& name = changes.front().object;
    if (changes.front().action > Change::Action::detach) {
      return Error{ErrorKind::unsupported, "the driver can't switch paths or power"};
    }
    PERDURE_TRY(notes_.write({{name, "editing"}}));
    PERDURE_ASSIGN(const Document machine, provide_machine(name));
    PERDURE_TRY(call("POST", "fabric/edit", machine));
    for (const Change& change : changes) {
      const Document* const status = item_where(statuses_, "name", change.subject);
      if (status == nullptr) return make_error(ErrorKind::not_found, "{} has gone", change.subject);
      const Document relation{
          {"groupDeviceRelator", {{"deviceStatus", *status}, {"group", group_}}},
          {"machine", machine}};
      PERDURE_TRY(call(change.action == Change::Action::attach ? "POST" : "DELETE",
                       fmt::format("relate/{}", liqid_type_of(*status)->relation), relation));
    }
    PERDURE_TRY(call("POST", "fabric/reprogram", machine));
    PERDURE_TRY(delete_if_empty(machine));
    return notes_.write({{name, ""}});
  }

  const std::string origin_;
  http::Client client_;
  const std::string group_name_;
  const Notes notes_;  ///< The machines that may have an edit open.
  Document group_;
  Document statuses_;
};

}  // namespace

MadeDriver make_liqid_driver(DriverOptions& options, Notes notes) {
  const RedfishClient::Options service = options.service();
  std::string group = options.text("group");
  PERDURE_TRY(options.check());
  if (group.empty()) {
    return Error{ErrorKind::invalid_argument, "it needs group=NAME, whose devices it may compose"};
  }
  return std::make_unique<LiqidDriver>(service, std::move(group), std::move(notes));
}

}  // namespace perdure::fabric
