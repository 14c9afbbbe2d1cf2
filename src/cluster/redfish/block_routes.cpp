// Resource blocks, their parts, and the pools.

#include <algorithm>

#include "cluster/fabric/allocator.hpp"
#include "cluster/fabric/amendments.hpp"
#include "cluster/redfish/routes.hpp"
#include "cluster/redfish/views.hpp"

namespace perdure::fabric {
namespace {

Answer<const Block*> block_of(const Call& call, const State& state) {
  return look_up(state.blocks(), "block", call.ids[0]);
}

Answer<Document> get_blocks(const Call& call, const State& state) {
  return collection("ResourceBlock", call.path, within(uri::blocks, keys_of(state.blocks())));
}

Answer<Document> get_pool(const Call& call, const State& state) {
  const bool is_active = call.path.ends_with("ActivePool");
  Names ids;
  for (const auto& [id, block] : state.blocks()) {
    if (is_active ? block.system.empty() : !block.system.empty() || !block.is_usable()) continue;
    const std::string client = client_of(state, block);
    if (client.empty() ? !is_active : call.user.client().may_change(client)) ids.push_back(id);
  }
  return collection("ResourceBlock", call.path, within(uri::blocks, ids));
}

Answer<Document> get_block(const Call& call, const State& state) {
  PERDURE_ASSIGN(const Block* block, block_of(call, state));
  return block_body(state, *block);
}

Answer<Document> get_part(const Call& call, const State& state) {
  PERDURE_ASSIGN(const Block* block, block_of(call, state));
  const std::string& type = call.ids[1];
  if (std::ranges::count(parts_of(*block, type), call.path) == 0)
    return missing("resource", call.path);
  const Device& device = block->device;
  Document fields{{"Status", status_of_block(*block)}, {"Model", device.model}};
  if (type == "Drives") {
    fields["CapacityBytes"] = device.bytes;
    return resource("Drive", call.path, "Drive", fields);
  }
  if (type == "Memory") {
    fields["CapacityMiB"] = device.bytes / mib;
    if (device.kind != kind::memory) fields.erase("Model");
    return resource("Memory", call.path, "Memory", fields);
  }
  fields["ProcessorType"] = device.kind == kind::compute ? "CPU"
                            : device.kind == kind::gpu   ? "GPU"
                            : device.kind == kind::fpga  ? "FPGA"
                                                         : "Accelerator";
  if (device.cores > 0) fields["TotalCores"] = device.cores;
  if (device.bytes > 0) fields["MemorySummary"]["TotalMemorySizeMiB"] = device.bytes / mib;
  return resource("Processor", call.path, "Processor", fields);
}

Answer<> set_reserved(const Call& call, const State& state, Block& block, bool is_reserved) {
  const std::string holder = client_of(state, block);
  const bool is_held_otherwise = !block.reservation.empty() || !block.chunk.empty();
  if (is_held_otherwise || (!holder.empty() && !call.user.client().may_change(holder))) {
    return Refusal(reason::reserved, fmt::format("block {} is held for {}", block.id(), holder),
                   {block.id(), holder});
  }
  // What is reserved counts as powered, and isn't checked again when it is composed.
  if (is_reserved && block.system.empty() && !block.is_kept()) {
    PERDURE_TRY(check_power(state.stock(), block.device, block.device.watts));
  }
  block.reserved_by = is_reserved ? call.user.name : "";
  if (!is_reserved) return {};
  return check_quota(state, call.user.name, call.parts.accounts->quota_of(call.user.name),
                     {block.id()}, {}, 0);
}

Answer<Response> patch_block(Call& call) {
  Fields fields(call.body);
  Fields standing = fields.object("CompositionStatus");
  const bool is_reserved = standing.flag("Reserved");
  Fields own = fields.own();
  const Labels labels = own.labels("Labels");
  for (Fields* one : {&standing, &own, &fields}) one->close();
  PERDURE_TRY(fields.verdict());
  if (!labels.empty() && call.user.role != Role::administering) {
    return Refusal(reason::forbidden, "labels need the role Administrator");
  }
  const auto change = [&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_ASSIGN(const Block* old, block_of(call, state));
    Block& block = edit.of(*old);
    for (const auto& [name, value] : labels) block.labels[name] = value;
    std::erase_if(block.labels, [](const auto& one) { return one.second.empty(); });
    if (block.labels.size() > 64) return Refusal(reason::over_limit, "a block may have 64 labels");
    return standing.has("Reserved") ? set_reserved(call, state, block, is_reserved) : Answer<>();
  };
  PERDURE_TRY(call.amend(change));
  return call.show();
}

Answer<> undrain(const Call& call) {
  return call.amend([&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_ASSIGN(const Block* block, block_of(call, state));
    return return_to_service(state, edit, *block);
  });
}

/// Until the block is no longer draining. It tells the task what it is waiting for.
Answer<> await_drain(const Call& call) {
  Composer& composer = *call.parts.composer;
  Block seen{.duty = Duty::draining};
  const auto has_news = [&](const State& state) {
    const Block* const block = find_in(state.blocks(), call.ids[0]);
    return block == nullptr || block->duty != seen.duty || block->note != seen.note;
  };
  while (seen.duty == Duty::draining) {
    if (!composer.await(has_news, call.errand.cancel)) {
      if (composer.is_closed())
        return Refusal(reason::stopping, "the drain goes on when the service is back");
      if (undrain(call).ok()) return Refusal(reason::cancelled, "the drain was cancelled");
      // The swap is under way.
      composer.await(has_news, {});
    }
    seen = composer.read([&](const State& state) {
      const Block* const block = find_in(state.blocks(), call.ids[0]);
      return block ? *block : Block{.duty = Duty::drained};
    });
    if (!seen.note.empty()) call.errand.note("the drain waits: " + seen.note);
  }
  if (seen.duty == Duty::drained) return {};
  return seen.note.empty() ? Refusal(reason::cancelled, "the drain was called off")
                           : Refusal(reason::failed, seen.note);
}

Answer<Response> post_drain(Call& call) {
  Fields fields(call.body);
  const Drain drain{fields.seconds("DeadlineSeconds", Drain().deadline), fields.flag("Force"),
                    fields.flag("Replace", true), fields.flag("Retire")};
  const bool waits = fields.flag("Wait", true);
  fields.close();
  PERDURE_TRY(fields.verdict());
  if (drain.is_forced) call.subject = "by force";
  const auto begin = [&](const State& state, Edit& edit) -> Answer<> {
    PERDURE_ASSIGN(const Block* block, block_of(call, state));
    return begin_drain(state, edit, *block, drain);
  };
  PERDURE_TRY(call.amend(begin));
  if (waits) PERDURE_TRY(await_drain(call));
  return Response{204};
}

Answer<Response> post_undrain(Call& call) {
  PERDURE_TRY(undrain(call));
  return Response{204};
}

}  // namespace

std::vector<Route> block_routes() {
  const std::string block = uri::blocks / "*";
  return {getting(uri::blocks, get_blocks),
          getting(uri::composition / "FreePool", get_pool),
          getting(uri::composition / "ActivePool", get_pool),
          getting(block, get_block),
          {"PATCH", block, Role::operating, patch_block},
          getting(block / "*/*", get_part),
          {"POST", block / "Actions/Oem/Perdure.Drain", Role::administering, post_drain,
           Route::Pace::slow},
          {"POST", block / "Actions/Oem/Perdure.Undrain", Role::administering, post_undrain}};
}

}  // namespace perdure::fabric
