#include <algorithm>

#include "base/log.hpp"
#include "base/setting_values.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "memory/pool/drain.hpp"
#include "output/phrases.hpp"
#include "output/progress_bar.hpp"
#include "output/table.hpp"
#include "pool/pool_report.hpp"
#include "pool/serve.hpp"
#include "storage/remote/objects.hpp"
#include "storage/remote/rebuild.hpp"
#include "verbs/verbs.hpp"

namespace perdure::cli {
namespace {

constexpr Parameter pool_address{"POOL", Arity::required, "The pool's HOST:PORT"};
constexpr Parameter pool_addresses{"POOLS", Arity::required,
                                   "HOST:PORT, several with commas between them, or a pool:// URL"};
constexpr Parameter pool_url{"URL", Arity::required, "pool://HOST:PORT,.../NAME"};
constexpr Parameter pool_folder{"FOLDER", Arity::optional, "Within the name (default: its top)"};
constexpr Parameter pool_name{"NAME", Arity::required, "The name in the clients' URL"};
constexpr Parameter pool_size{"SIZE", Arity::required, "As in 8GiB"};
constexpr Parameter pool_quota{"SIZE", Arity::required,
                               "As in 8GiB; `none`; or `default`, for that of `serve --quota`"};
constexpr Parameter pool_target{"TARGET", Arity::required,
                                "The HOST:PORT of the pool that takes over, as clients reach it"};

Result<remote::PoolContact> contact_of(const std::string& text) {
  std::string_view bare = trimmed(text);
  if (lower_case(bare).starts_with("pool://")) bare.remove_prefix(7);
  if (bare.ends_with('/')) bare.remove_suffix(1);
  PERDURE_ASSIGN(std::string address, remote::parse_pool_address(bare));
  PERDURE_ASSIGN(const net::Secret secret, remote::secret_of());
  return remote::PoolContact{std::move(address), secret};
}

Result<std::shared_ptr<remote::Client>> client_of(const Arguments& arguments) {
  PERDURE_ASSIGN(remote::Url url, remote::Url::parse(arguments.text(pool_url)));
  PERDURE_ASSIGN(const net::Secret secret, remote::secret_of());
  return remote::Client::connect(std::move(url), secret);
}

Result<Exit> report_pool(const Arguments& arguments, const remote::PoolContact& pool) {
  PERDURE_ASSIGN(const remote::PoolStatus status, remote::pool_status(pool));
  arguments.has(json_flag) ? print_json(pool_json(pool.address, status))
                           : print_pool(pool.address, status);
  return Exit::success;
}

Result<Exit> show_pools(const Arguments& arguments) {
  std::string given = arguments.text(pool_addresses);
  if (lower_case(given).starts_with("pool://")) given = given.substr(7, given.find('/', 7) - 7);
  std::vector<remote::PoolContact> contacts;
  for (const std::string_view address : split(given, ',')) {
    PERDURE_ASSIGN(contacts.emplace_back(), contact_of(std::string(address)));
  }
  Json::Array pools;
  std::size_t answered = 0;
  for (const remote::PoolContact& pool : contacts) {
    const Result<remote::PoolStatus> status = remote::pool_status(pool);
    if (status.ok()) {
      ++answered;
      pools.emplace_back(pool_json(pool.address, *status));
      if (!arguments.has(json_flag)) print_pool(pool.address, *status);
    } else {
      pools.emplace_back(
          Json::Object{{"address", pool.address}, {"error", status.error().message}});
      log_error(status.error().message);
    }
  }
  if (arguments.has(json_flag)) print_json({{"pools", std::move(pools)}});
  return answered == contacts.size() ? Exit::success
         : answered > 0              ? Exit::negative
                                     : Exit::failure;
}

Result<Exit> resize_a_pool(const Arguments& arguments) {
  PERDURE_ASSIGN(const remote::PoolContact pool, contact_of(arguments.text(pool_address)));
  PERDURE_ASSIGN(const std::uint64_t size, arguments.value(pool_size, parse_size));
  PERDURE_TRY(remote::resize_pool(pool, size));
  return report_pool(arguments, pool);
}

Result<Exit> set_pool_quota(const Arguments& arguments) {
  PERDURE_ASSIGN(const remote::PoolContact pool, contact_of(arguments.text(pool_address)));
  std::optional<std::uint64_t> quota;
  if (!is_word(arguments.text(pool_quota), {"default"})) {
    PERDURE_ASSIGN(quota, arguments.value(pool_quota, parse_size_limit));
  }
  PERDURE_TRY(remote::set_quota(pool, arguments.text(pool_name), quota));
  return report_pool(arguments, pool);
}

Result<Exit> foresee_drain(const Arguments& arguments, const remote::PoolContact& pool,
                           const remote::PoolContact& target) {
  PERDURE_TRY(perdure::pool::check_drain(pool, target));
  PERDURE_ASSIGN(const remote::PoolStatus from, remote::pool_status(pool));
  PERDURE_ASSIGN(const remote::PoolStatus to, remote::pool_status(target));
  const std::uint64_t free_bytes = to.size - std::min(to.size, to.used_bytes);
  return report_result(
      arguments, {{"dry_run", true}, {"bytes", from.used_bytes}, {"free_bytes", free_bytes}},
      fmt::format("would move {} from {} to {}, which has {} free", format_size(from.used_bytes),
                  pool.address, target.address, format_size(free_bytes)));
}

Result<Exit> drain_pool(const Arguments& arguments) {
  PERDURE_ASSIGN(const remote::PoolContact pool, contact_of(arguments.text(pool_address)));
  PERDURE_ASSIGN(const remote::PoolContact target, contact_of(arguments.text(pool_target)));
  if (arguments.has(dry_run_flag)) return foresee_drain(arguments, pool, target);
  PERDURE_TRY(remote::start_drain(pool, target.address));
  ProgressBar bar("draining");
  remote::PoolStatus status;
  for (;; real_clock().sleep(std::chrono::milliseconds(50))) {
    PERDURE_ASSIGN(status, remote::pool_status(pool));
    if (status.state != remote::PoolStatus::State::draining) break;
    const auto moved = std::ranges::count_if(
        status.tenants, [](const remote::TenantStatus& one) { return !one.moved_to.empty(); });
    bar.show(share_of(static_cast<std::size_t>(moved), status.tenants.size() + 1));
  }
  bar.erase();
  if (status.state == remote::PoolStatus::State::serving) {
    return make_error(ErrorKind::io, "{}; {} still serves what it hasn't moved",
                      printable(status.drain_failure), pool.address);
  }
  if (arguments.has(json_flag)) return report_pool(arguments, pool);
  fmt::print(
      "drained {0} to {1}; it sends clients on until it is stopped, so name {1} in place of "
      "{0} in their URLs\n",
      pool.address, target.address);
  for (const remote::TenantStatus& one : status.tenants) {
    if (one.moved_to == target.address) continue;
    fmt::print("but {0} went to {1} in an earlier drain, so name {1} in its URL\n",
               printable(one.name), printable(one.moved_to));
  }
  return Exit::success;
}

Result<Exit> list_pooled(const Arguments& arguments) {
  PERDURE_ASSIGN(const auto client, client_of(arguments));
  PERDURE_TRY(remote::room_of(*client));
  PERDURE_ASSIGN(const auto all, remote::list_objects(*client, arguments.text(pool_folder)));
  Table table({{"NAME"}, {"SIZE", Align::right}});
  Json::Array objects;
  for (const remote::Listed& one : all) {
    const std::string name = one.name + (one.is_folder ? "/" : "");
    table.add({printable(name), one.is_folder ? "-" : format_size(one.size)});
    objects.emplace_back(
        Json::Object{{"name", name}, {"bytes", one.is_folder ? Json() : Json(one.size)}});
  }
  if (arguments.has(json_flag)) {
    print_json({{"objects", std::move(objects)}});
  } else {
    all.empty() ? fmt::print("no objects\n") : table.print();
  }
  return Exit::success;
}

Result<Exit> rebuild_pooled(const Arguments& arguments) {
  const bool is_dry = arguments.has(dry_run_flag);
  PERDURE_ASSIGN(const auto client, client_of(arguments));
  PERDURE_ASSIGN(const remote::RebuildReport report, remote::rebuild_objects(client, is_dry));
  if (arguments.has(json_flag)) {
    print_json({{"objects", report.objects},
                {"rebuilt", report.rebuilt},
                {"bytes", report.bytes},
                {"lost", json_array(report.lost)},
                {"dry_run", is_dry}});
  } else {
    fmt::print("{} {} of {} ({})\n", is_dry ? "would rebuild" : "rebuilt", report.rebuilt,
               counted(report.objects, "object"), format_size(report.bytes));
    if (!report.lost.empty()) {
      fmt::print("lost, with too few pieces: {}\n", printable(first_few(report.lost)));
    }
  }
  return report.lost.empty() ? Exit::success : Exit::negative;
}

Result<Exit> erase_pooled(const Arguments& arguments) {
  const bool is_dry = arguments.has(dry_run_flag);
  PERDURE_ASSIGN(const auto client, client_of(arguments));
  PERDURE_ASSIGN(const remote::ErasedName erased, remote::erase_name(*client, is_dry));
  if (arguments.has(json_flag)) {
    print_json({{"objects", erased.objects},
                {"bytes", erased.bytes},
                {"table_bytes", erased.table_bytes},
                {"dry_run", is_dry}});
  } else {
    fmt::print("{} {}, with {} ({}){}\n", is_dry ? "would remove" : "removed",
               client->url().locate(), counted(erased.objects, "object"), format_size(erased.bytes),
               erased.table_bytes > 0
                   ? fmt::format(" and tables ({})", format_size(erased.table_bytes))
                   : "");
  }
  return Exit::success;
}

}  // namespace

Verb pool_verb() {
  Verb verb{"pool", "Lend a node's memory to others, and manage what is lent"};
  verb.actions = {
      serve_pool_action(),
      {"status", "Show what pools lend, and to whom", {pool_addresses, json_flag}, show_pools},
      {"resize", "Grow or shrink a pool", {pool_address, pool_size, json_flag}, resize_a_pool},
      {"quota",
       "Limit what one name may use of a pool",
       {pool_address, pool_name, pool_quota, json_flag},
       set_pool_quota},
      {"drain",
       "Move all that a pool holds to another, while it is in use",
       {pool_address, pool_target, dry_run_flag, json_flag},
       drain_pool},
      {"ls", "List a name's objects", {pool_url, pool_folder, json_flag}, list_pooled},
      {"rebuild",
       "Give a restarted or new pool its pieces of a name's objects",
       {pool_url, dry_run_flag, json_flag},
       rebuild_pooled},
      {"rm",
       "Remove a name, with all its objects",
       {pool_url, dry_run_flag, json_flag},
       erase_pooled}};
  return verb;
}

}  // namespace perdure::cli
