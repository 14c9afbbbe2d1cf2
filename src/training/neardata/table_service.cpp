#include "training/neardata/table_service.hpp"

#include "storage/remote/protocol.hpp"
#include "training/neardata/segment_cells.hpp"
#include "training/tables/local_engine.hpp"
#include "training/tables/wire.hpp"
#include "training/undo/undo_medium.hpp"

namespace perdure::tables {
namespace {

using remote::check_decoded;

class TableService final : public pool::Service {
 public:
  explicit TableService(std::shared_ptr<pool::Segment> segment)
      : cells_(std::make_shared<SegmentCells>(std::move(segment))) {}

  Result<Answer> answer(ByteView request) override {
    const ByteView fields = request.first(request.size() - std::min(request.size(), sizeof(Hash)));
    if (Decoder(request.subspan(fields.size())).hash() != hash_bytes(fields)) {
      return Error{ErrorKind::damaged, "a request was malformed, or damaged on the way"};
    }
    Decoder in(fields);
    const auto call = static_cast<Call>(in.number(static_cast<std::uint64_t>(Call::statistics)));
    PERDURE_TRY(in.ok() ? Status{} : check_decoded(in));
    Encoder out;
    data_ = {};
    PERDURE_TRY(call == Call::open ? open(in, out) : work(call, in, out));
    Encoder whole;
    whole.hash(hash_bytes(data_));
    whole.raw(out.bytes());
    return Answer{std::move(whole), data_};
  }

 private:
  struct Range {
    std::size_t table = 0;
    RowId first = 0;
    std::size_t count = 0;
  };

  const Layout& layout() const { return engine_->layout(); }

  Status start(const Layout& wanted) {
    engine_.reset();
    PERDURE_ASSIGN(auto medium, open_undo_medium(cells_, wanted));
    recent_.assign(medium->layout().size(), {});
    engine_ = make_local_engine(std::move(medium));
    return {};
  }

  Status open(Decoder& in, Encoder& out) {
    const Layout wanted = decode_layout(in);
    PERDURE_TRY(check_decoded(in));
    PERDURE_TRY(start(wanted));
    const Progress& progress = engine_->progress();
    encode(out, layout());
    out.number(engine_->is_new() ? 1 : 0);
    encode(out, progress, /*with_dense=*/false);
    out.optional_number(progress.dense ? std::optional(progress.dense->size()) : std::nullopt);
    return {};
  }

  Status work(Call call, Decoder& in, Encoder& out) {
    // The name may have come from a pool that was drained.
    if (!engine_) PERDURE_TRY(start({}));
    if (engine_->is_new() != (call == Call::fill || call == Call::establish)) {
      return Error{ErrorKind::wrong_state, "tables are first made, and then used"};
    }
    if (call == Call::dense) return give_dense(in);
    if (call == Call::fill) return fill(in);
    if (call == Call::prepare) return prepare(in);
    if (call == Call::lookup || call == Call::pool) return give_rows(in, call == Call::pool);
    if (call == Call::scan) return scan(in);
    if (call == Call::commit) return commit(in);
    const Progress progress = call == Call::establish ? decode_progress(in) : Progress{};
    PERDURE_TRY(check_decoded(in));
    if (call == Call::establish) return engine_->establish(progress);
    PERDURE_ASSIGN(const Statistics statistics, engine_->statistics());
    encode(out, statistics);
    return {};
  }

  Range decode_range(Decoder& in) const {
    const std::size_t table = in.number(layout().size() - 1);
    const std::uint64_t first = in.number(layout()[table].rows);
    const std::uint64_t most = 16 * mib / layout()[table].entry_bytes();
    return {table, static_cast<RowId>(first),
            in.number(std::min(most, layout()[table].rows - first))};
  }

  Result<float*> room_for(std::size_t floats) {
    if (floats > remote::most_data_bytes / sizeof(float)) {
      return Error{ErrorKind::invalid_argument, "the answer wouldn't fit into a message"};
    }
    if (floats_.size() < floats) floats_.resize(floats);
    data_ = std::as_bytes(std::span(floats_).first(floats));
    return floats_.data();
  }

  Status give_dense(Decoder& in) {
    const auto& dense = engine_->progress().dense;
    const ByteView all = dense ? ByteView(*dense) : ByteView();
    const ByteView rest = all.subspan(in.number(all.size()));
    data_ = rest.first(in.number(std::min(rest.size(), remote::most_data_bytes)));
    return check_decoded(in);
  }

  Status fill(Decoder& in) {
    const auto [table, first, count] = decode_range(in);
    const std::vector<float> rows = decode_floats(in);
    in.require(rows.empty() || rows.size() == count * layout()[table].row_floats());
    PERDURE_TRY(check_decoded(in));
    return engine_->fill(table, first, count, rows.empty() ? nullptr : rows.data());
  }

  Result<Bags> decode_last_bags(Decoder& in, std::size_t table) {
    PERDURE_ASSIGN(Bags bags, recent_[table].decode(in, layout()[table]));
    PERDURE_TRY(check_decoded(in));
    PERDURE_TRY(check_bags(layout()[table], bags));
    return bags;
  }

  Status prepare(Decoder& in) {
    const std::size_t table = in.number(layout().size() - 1);
    const std::uint64_t batch = in.number(engine_->progress().batch + most_batches_ahead);
    in.require(batch > engine_->progress().batch);
    PERDURE_ASSIGN(Bags bags, decode_last_bags(in, table));
    return engine_->prepare(table, batch, std::move(bags));
  }

  Status give_rows(Decoder& in, bool pools) {
    const std::size_t table = in.number(layout().size() - 1);
    PERDURE_ASSIGN(const Bags bags, decode_last_bags(in, table));
    PERDURE_ASSIGN(float* const into,
                   room_for((pools ? bags.ends.size() : bags.ids.size()) * layout()[table].dim));
    return pools ? engine_->pool(table, bags, into) : engine_->lookup(table, bags.ids, into);
  }

  Status scan(Decoder& in) {
    const auto [table, first, count] = decode_range(in);
    PERDURE_TRY(check_decoded(in));
    PERDURE_ASSIGN(float* const into, room_for(count * layout()[table].row_floats()));
    return engine_->scan(table, first, count, into);
  }

  Status commit(Decoder& in) {
    Change change{.progress = decode_progress(in)};
    in.require(change.progress.batch == engine_->progress().batch + 1);
    for (std::size_t table = 0; table < layout().size(); ++table) {
      PERDURE_ASSIGN(Bags bags, recent_[table].decode(in, layout()[table]));
      change.tables.push_back({std::move(bags), decode_floats(in), decode_descent(in)});
      PERDURE_TRY(check_change(layout()[table], change.tables.back()));
    }
    PERDURE_TRY(check_decoded(in));
    return engine_->commit(change);
  }

  const std::shared_ptr<Cells> cells_;
  std::unique_ptr<Engine> engine_;
  std::vector<RecentIds> recent_;
  std::vector<float> floats_;
  ByteView data_;
};

}  // namespace

std::unique_ptr<pool::Service> make_table_service(std::shared_ptr<pool::Segment> segment) {
  return std::make_unique<TableService>(std::move(segment));
}

}  // namespace perdure::tables
