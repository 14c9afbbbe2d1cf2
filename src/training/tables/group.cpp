#include "training/tables/group.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/keep_until_exit.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "storage/format/chunk.hpp"
#include "training/tables/place.hpp"

namespace perdure::tables {
namespace {

constexpr std::uint64_t filled_bytes_at_once = 8 * mib;

Status sow(Engine& engine, const Seed& seed) {
  std::vector<float> rows;
  for (std::size_t index = 0; index < engine.layout().size(); ++index) {
    const TableShape& table = engine.layout()[index];
    const std::uint64_t most = filled_bytes_at_once / table.entry_bytes();
    for (std::uint64_t done = 0; done < table.rows; done += most) {
      const std::size_t count = std::min(most, table.rows - done);
      const auto first = static_cast<RowId>(done);
      if (seed.rows) {
        rows.assign(count * table.row_floats(), 0);
        PERDURE_TRY(seed.rows(table, first, count, rows.data()));
      }
      const auto is_zero = [](float value) { return std::bit_cast<std::uint32_t>(value) == 0; };
      PERDURE_TRY(engine.fill(index, first, count,
                              std::ranges::all_of(rows, is_zero) ? nullptr : rows.data()));
    }
  }
  return engine.establish(seed.progress);
}

Result<Bags> bags_of(const TableShape& table, const GivenBags& given) {
  Bags bags{{given.ids.begin(), given.ids.end()}};
  PERDURE_TRY(check_ids(table, bags.ids));
  if (given.weights != nullptr) bags.weights.assign(given.weights, given.weights + bags.ids.size());
  if (given.weights != nullptr && given.is_mean) {
    return Error{ErrorKind::invalid_argument, "weights go with sums, and not with means"};
  }
  if (!given.offsets) {
    bags.ends.resize(bags.ids.size());
    std::iota(bags.ends.begin(), bags.ends.end(), 1);
    return bags;
  }
  const Ids offsets = *given.offsets;
  const std::int64_t count = std::ssize(bags.ids);
  std::int64_t start = 0;
  for (std::size_t bag = 0; bag < offsets.size(); ++bag) {
    const std::int64_t offset = offsets[bag];
    if (offset < start || offset > (bag == 0 ? 0 : count)) {
      return make_error(ErrorKind::invalid_argument,
                        "bag {} starts at {}; the offsets must rise from 0 to at most the {} ids",
                        bag, offset, count);
    }
    if (bag > 0) bags.ends.push_back(static_cast<std::uint32_t>(offset));
    start = offset;
  }
  if (offsets.empty() && count > 0) {
    return make_error(ErrorKind::invalid_argument, "there are {} ids, but no bags", count);
  }
  if (offsets.empty()) return bags;
  bags.ends.push_back(static_cast<std::uint32_t>(count));
  return bags;
}

void divide_by_sizes(float* of_bags, const Bags& bags, std::size_t dim) {
  std::uint32_t start = 0;
  for (const std::uint32_t end : bags.ends) {
    const auto size = static_cast<float>(std::max(1U, end - std::exchange(start, end)));
    for (std::size_t at = 0; at < dim; ++at) *of_bags++ /= size;
  }
}

void join(TableChange& all, const TableChange& more) {
  const std::size_t before = all.bags.ids.size();
  const bool has_weights = !all.bags.weights.empty() || !more.bags.weights.empty();
  // All that may fail comes first.
  const auto reserve = [](auto& to, std::size_t count) { to.reserve(std::bit_ceil(count)); };
  reserve(all.bags.ids, before + more.bags.ids.size());
  reserve(all.bags.weights, has_weights ? before + more.bags.ids.size() : 0);
  reserve(all.bags.ends, all.bags.ends.size() + more.bags.ends.size());
  reserve(all.values, all.values.size() + more.values.size());
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  if (has_weights) all.bags.weights.resize(before, 1);
  append(all.bags.ids, more.bags.ids);
  append(all.bags.weights, more.bags.weights);
  if (has_weights) all.bags.weights.resize(all.bags.ids.size(), 1);
  for (const std::uint32_t end : more.bags.ends) {
    all.bags.ends.push_back(static_cast<std::uint32_t>(before + end));
  }
  append(all.values, more.values);
}

std::uint64_t bytes_in_snapshot(const TableShape& table, bool of_sums) {
  return (of_sums ? 1 : table.dim) * sizeof(float);
}

}  // namespace

Result<Duration> patience_of(double seconds) {
  if (!(seconds > 0)) {
    return make_error(ErrorKind::invalid_argument, "the timeout must be above 0, and not {}",
                      seconds);
  }
  constexpr double year = 365 * 24 * 3600;
  return std::chrono::ceil<Duration>(std::chrono::duration<double>(std::min(seconds, year)));
}

RowSource rows_from_values(RowSource values) {
  return [values = std::move(values)](const TableShape& table, RowId first, std::size_t count,
                                      float* rows) -> Status {
    std::vector<float> some(count * table.dim);
    PERDURE_TRY(values(table, first, count, some.data()));
    copy_rows({rows, table.row_floats()}, {some.data(), table.dim}, count, table.dim);
    return {};
  };
}

Group::Group(std::string location, std::unique_ptr<Engine> engine, const Options& options)
    : location_(std::move(location)),
      options_(options),
      process_(::getpid()),
      engine_(std::move(engine)),
      opened_at_(progress().batch),
      change_{std::vector<TableChange>(layout().size())} {}

Result<std::unique_ptr<Group>> Group::open(const std::string& location, const Seed& seed,
                                           const Options& options) {
  Result<std::unique_ptr<Group>> group =
      without_exceptions([&]() -> Result<std::unique_ptr<Group>> {
        PERDURE_ASSIGN(const Layout wanted, make_layout(seed.layout));
        PERDURE_ASSIGN(auto engine, open_engine(location, wanted, options.redo));
        return adopt(location, std::move(engine), seed, options);
      });
  if (group.ok()) return group;
  return group.error().within("cannot open the tables in " + in_quotes(location));
}

Result<std::unique_ptr<Group>> Group::adopt(std::string location, std::unique_ptr<Engine> engine,
                                            const Seed& seed, const Options& options) {
  if (engine->is_new()) {
    if (seed.layout.empty()) return Error{ErrorKind::not_found, "there are none"};
    PERDURE_TRY(sow(*engine, seed));
  } else if (seed.must_be_new) {
    return make_error(ErrorKind::exists, "there are some already, at batch {}",
                      engine->progress().batch);
  }
  return std::unique_ptr<Group>(new Group(std::move(location), std::move(engine), options));
}

Group::~Group() {
  if (::getpid() != process_) {
    keep_until_exit(engine_.release());
  } else if (engine_) {
    const Status closed = without_exceptions([&] { return close(); });
    if (!closed.ok()) log_error(closed.error().message);
  }
}

Status Group::check_usable() const {
  if (::getpid() == process_) return {};
  return Error{ErrorKind::wrong_state, "tables belong to the process that opened them"};
}

Status Group::located(std::string_view action, const Status& outcome) const {
  if (outcome.ok()) return {};
  return outcome.error().within(
      fmt::format("cannot {} the tables in {}", action, in_quotes(location_)));
}

Result<std::size_t> Group::find(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const TableShape& table : layout()) {
    if (table.name == name) return names.size();
    names.push_back(table.name);
  }
  return make_error(ErrorKind::not_found, "{} has no table {}; the nearest is {}",
                    in_quotes(location_), in_quotes(name), nearest_word(name, names));
}

Result<Statistics> Group::statistics() {
  PERDURE_TRY(check_usable());
  return engine_->statistics();
}

Status Group::prepare(std::size_t table, std::uint64_t batch, const GivenBags& given) {
  PERDURE_TRY(check_usable());
  if (batch <= progress().batch || batch - progress().batch > most_batches_ahead) {
    return make_error(ErrorKind::invalid_argument,
                      "cannot prepare batch {}: after batch {}, it must be one of the next {}",
                      batch, progress().batch, most_batches_ahead);
  }
  PERDURE_ASSIGN(Bags bags, bags_of(layout()[table], given));
  if (!options_.corrects_sums || !given.offsets) bags = {std::move(bags.ids)};
  return located("prepare", engine_->prepare(table, batch, std::move(bags)));
}

Status Group::lookup(std::size_t table, Ids given, float* values) {
  PERDURE_TRY(check_usable());
  const std::vector<RowId> ids(given.begin(), given.end());
  PERDURE_TRY(check_ids(layout()[table], ids));
  return located("read", engine_->lookup(table, ids, values));
}

Status Group::pool(std::size_t table, const GivenBags& given, float* pooled) {
  PERDURE_TRY(check_usable());
  PERDURE_ASSIGN(const Bags bags, bags_of(layout()[table], given));
  PERDURE_TRY(located("read", engine_->pool(table, bags, pooled)));
  if (given.is_mean) divide_by_sizes(pooled, bags, layout()[table].dim);
  return {};
}

Status Group::scan(std::size_t table, RowId first, std::size_t count, float* rows) {
  PERDURE_TRY(check_usable());
  return located("read", engine_->scan(table, first, count, rows));
}

Status Group::stage(std::size_t table, TableChange change) {
  PERDURE_TRY(check_usable());
  PERDURE_TRY(check_change(layout()[table], change));
  TableChange& staged = change_.tables[table];
  if (change.bags.ids.empty()) return {};
  if (staged.bags.ids.empty()) {
    staged = std::move(change);
    return {};
  }
  if (staged.descent != change.descent) {
    return make_error(ErrorKind::invalid_argument,
                      "in one batch, {} takes either new values, or gradients for one optimizer",
                      layout()[table].name);
  }
  if (staged.bags.ids.size() + change.bags.ids.size() > most_batch_bytes / sizeof(RowId)) {
    return Error{ErrorKind::invalid_argument,
                 "this batch has too many ids; is it never committed?"};
  }
  join(staged, change);
  return {};
}

Status Group::assign(std::size_t table, Ids ids, const float* values) {
  return stage(table,
               {{{ids.begin(), ids.end()}}, {values, values + ids.size() * layout()[table].dim}});
}

Status Group::descend(std::size_t table, const GivenBags& given, const float* gradients,
                      Descent descent) {
  const std::size_t dim = layout()[table].dim;
  PERDURE_ASSIGN(Bags bags, bags_of(layout()[table], given));
  std::vector<float> values(gradients, gradients + bags.ends.size() * dim);
  if (given.is_mean) divide_by_sizes(values.data(), bags, dim);
  return stage(table, {std::move(bags), std::move(values), descent});
}

Status Group::add_dense(const RegionInfo& info, const std::byte* bytes, device::Stream stream) {
  PERDURE_TRY(check_usable());
  return dense_.add(info, bytes, stream);
}

bool Group::is_dense_due() const {
  return !progress().dense || progress().batch - progress().dense_batch >= options_.dense_lag;
}

Status Group::commit_staged(std::uint64_t batch, std::string cursor) {
  PERDURE_TRY(check_usable());
  if (batch != progress().batch + 1) {
    return make_error(ErrorKind::invalid_argument, "it can't follow batch {}", progress().batch);
  }
  if (cursor.size() > longest_cursor) {
    return make_error(ErrorKind::invalid_argument, "its cursor has {} bytes, and may have {}",
                      cursor.size(), longest_cursor);
  }
  change_.progress = {batch, std::move(cursor), batch, dense_.take()};
  if (!change_.progress.dense && progress().dense && is_dense_due()) {
    return make_error(ErrorKind::wrong_state,
                      "it has no dense weights, and those of batch {} would lag by more than {}; "
                      "protect them",
                      progress().dense_batch, options_.dense_lag);
  }
  PERDURE_TRY(engine_->commit(change_));
  restamp();
  return {};
}

Status Group::commit(std::uint64_t batch, std::optional<std::string> cursor) {
  const Status done =
      without_exceptions([&] { return commit_staged(batch, cursor.value_or(progress().cursor)); });
  abort();
  return located(fmt::format("commit batch {} of", batch), done);
}

void Group::abort() {
  for (TableChange& table : change_.tables) table = {};
  change_.progress = {};
  dense_.clear();
}

Result<Level> Group::wait() {
  PERDURE_TRY(check_usable());
  Result<Level> level = engine_->wait();
  PERDURE_TRY(located("store", status_of(level)));
  return level;
}

Status Group::close() {
  PERDURE_TRY(check_usable());
  Status waited = status_of(wait());
  if (progress().batch != opened_at_ && progress().dense && !progress().has_new_dense()) {
    warn(
        fmt::format("the tables in {} end at batch {}, but their dense weights at batch {}; call "
                    "include_dense before the last commit",
                    in_quotes(location_), progress().batch, progress().dense_batch));
  }
  engine_.reset();
  return waited;
}

void Group::restamp() {
  const std::uint64_t stamp = new_stamp();
  for (std::size_t index = 0; index < stamps_.size(); ++index) {
    const std::uint64_t bytes = bytes_in_snapshot(layout()[index / 2], index % 2 != 0);
    for (const RowId id : change_.tables[index / 2].bags.ids) {
      // A row is smaller than a chunk.
      const std::uint64_t start = static_cast<std::uint64_t>(id) * bytes;
      stamps_[index][start / default_chunk_size] = stamp;
      stamps_[index][(start + bytes - 1) / default_chunk_size] = stamp;
    }
  }
}

std::shared_ptr<const Stamps> Group::stamps(std::size_t table, bool of_sums) {
  for (std::size_t index = stamps_.size(); index < 2 * layout().size(); ++index) {
    const TableShape& shape = layout()[index / 2];
    const std::uint64_t bytes = shape.rows * bytes_in_snapshot(shape, index % 2 != 0);
    stamps_.emplace_back(round_up(bytes, default_chunk_size) / default_chunk_size, new_stamp());
  }
  return std::make_shared<const Stamps>(stamps_[2 * table + (of_sums ? 1 : 0)]);
}

}  // namespace perdure::tables
