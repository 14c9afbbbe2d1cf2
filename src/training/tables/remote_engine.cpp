#include "training/tables/remote_engine.hpp"

#include <algorithm>

#include "storage/remote/session.hpp"
#include "training/tables/wire.hpp"

namespace perdure::tables {
namespace {

using remote::most_data_bytes;

class RemoteEngine final : public Engine {
 public:
  RemoteEngine(std::shared_ptr<remote::Client> client, std::shared_ptr<remote::Session> session)
      : client_(std::move(client)), session_(std::move(session)) {}

  ~RemoteEngine() override {
    (void)without_exceptions([&] { return status_of(session_->call({remote::Op::leave_work})); });
  }

  Status open(const Layout& wanted) {
    const auto ask = [&] { return call(Call::open, [&](Encoder& out) { encode(out, wanted); }); };
    Result<Bytes> answer = ask();
    // A pool hears a moment late that the last writer has died.
    for (int tries = 0; tries < 10 && answer.is(ErrorKind::busy); ++tries) {
      real_clock().sleep(std::chrono::milliseconds(20));
      answer = ask();
    }
    PERDURE_TRY(answer);
    Decoder in(*answer);
    layout_ = decode_layout(in);
    is_new_ = in.number(1) != 0;
    progress_ = decode_progress(in);
    const auto dense_size = in.optional_number(most_batch_bytes);
    PERDURE_TRY(remote::check_decoded(in));
    recent_.resize(layout_.size());
    return dense_size ? fetch_dense(*dense_size) : Status{};
  }

  const Layout& layout() const override { return layout_; }
  bool is_new() const override { return is_new_; }
  const Progress& progress() const override { return progress_; }

  Status fill(std::size_t table, RowId first, std::size_t count, const float* rows) override {
    return status_of(call(Call::fill, [&](Encoder& out) {
      encode_range(out, table, first, count);
      encode(out, std::span(rows, rows == nullptr ? 0 : count * layout_[table].row_floats()));
    }));
  }

  Status establish(const Progress& progress) override {
    PERDURE_TRY(call(Call::establish, [&](Encoder& out) { encode(out, progress, true); }));
    progress_ = progress;
    is_new_ = false;
    return {};
  }

  Result<Level> wait() override {
    PERDURE_TRY(session_->call({remote::Op::renew}));
    return Level::staged;
  }

  Result<Statistics> statistics() override {
    PERDURE_ASSIGN(const Bytes answer, call(Call::statistics, [](Encoder&) {}));
    Decoder in(answer);
    Statistics now = decode_statistics(in);
    PERDURE_TRY(remote::check_decoded(in));
    now.bytes_sent = bytes_sent_;
    now.bytes_received = bytes_received_;
    return now;
  }

  Status prepare(std::size_t table, std::uint64_t batch, Bags bags) override {
    return status_of(call(Call::prepare, [&](Encoder& out) {
      out.number(table);
      out.number(batch);
      recent_[table].encode(out, layout_[table], bags);
    }));
  }

  Status lookup(std::size_t table, Ids ids, float* values) override {
    const std::size_t dim = layout_[table].dim;
    return in_parts(ids.size(), dim, [&](std::size_t first, std::size_t count) {
      const Ids part = ids.subspan(first, count);
      return fetch(Call::lookup, table, {{part.begin(), part.end()}},
                   {values + first * dim, count * dim});
    });
  }

  Status pool(std::size_t table, const Bags& bags, float* sums) override {
    const std::size_t dim = layout_[table].dim;
    return in_parts(bags.ends.size(), dim, [&](std::size_t first, std::size_t count) {
      return fetch(Call::pool, table, some_bags(bags, first, count),
                   {sums + first * dim, count * dim});
    });
  }

  Status scan(std::size_t table, RowId start, std::size_t all, float* rows) override {
    const std::size_t width = layout_[table].row_floats();
    return in_parts(all, width, [&](std::size_t first, std::size_t count) {
      const auto ask = [&](Encoder& out) {
        encode_range(out, table, start + static_cast<RowId>(first), count);
      };
      const std::span into(rows + first * width, count * width);
      return status_of(call(Call::scan, ask, std::as_writable_bytes(into)));
    });
  }

  Status commit(const Change& change) override {
    Progress next = change.progress;
    PERDURE_TRY(call(Call::commit, [&](Encoder& out) {
      encode(out, next, /*with_dense=*/true);
      for (std::size_t table = 0; table < layout_.size(); ++table) {
        recent_[table].encode(out, layout_[table], change.tables[table].bags);
        encode(out, change.tables[table].values);
        encode(out, change.tables[table].descent);
      }
    }));
    progress_ = progress_.followed_by(std::move(next));
    return {};
  }

 private:
  static void encode_range(Encoder& out, std::size_t table, RowId first, std::size_t count) {
    out.number(table);
    out.number(static_cast<std::uint64_t>(first));
    out.number(count);
  }

  static Bags some_bags(const Bags& all, std::size_t first, std::size_t count) {
    const std::uint32_t start = first == 0 ? 0 : all.ends[first - 1];
    const std::uint32_t end = all.ends[first + count - 1];
    Bags some{{all.ids.begin() + start, all.ids.begin() + end}};
    for (std::size_t bag = first; bag < first + count; ++bag)
      some.ends.push_back(all.ends[bag] - start);
    if (!all.weights.empty())
      some.weights.assign(all.weights.begin() + start, all.weights.begin() + end);
    return some;
  }

  /// Parts whose results, of `width` floats for each item, fit into a message.
  template <class Action>
  static Status in_parts(std::size_t items, std::size_t width, const Action& action) {
    const std::size_t most = most_data_bytes / sizeof(float) / width;
    for (std::size_t first = 0; first < items; first += most) {
      PERDURE_TRY(action(first, std::min(most, items - first)));
    }
    return {};
  }

  Status fetch(Call what, std::size_t table, const Bags& bags, std::span<float> into) {
    const auto ask = [&](Encoder& out) {
      out.number(table);
      recent_[table].encode(out, layout_[table], bags);
    };
    return status_of(call(what, ask, std::as_writable_bytes(into)));
  }

  Status fetch_dense(std::uint64_t size) {
    const auto dense = std::make_shared<Bytes>(size);
    for (std::uint64_t done = 0; done < size; done += most_data_bytes) {
      const auto part = std::span(*dense).subspan(done, std::min(most_data_bytes, size - done));
      const auto ask = [&](Encoder& out) {
        out.number(done);
        out.number(part.size());
      };
      PERDURE_TRY(call(Call::dense, ask, part));
    }
    progress_.dense = dense;
    return {};
  }

  Result<Bytes> call(Call what, const std::function<void(Encoder&)>& ask, MutableBytes into = {}) {
    // A pool that has taken the name over has neither the recent ids, nor the start of a request.
    for (int tries = 1;; ++tries) {
      Encoder out;
      out.number(static_cast<std::uint64_t>(what));
      ask(out);
      out.hash(hash_bytes(out.bytes()));
      Result<Bytes> answer = send(out.bytes(), into);
      if (answer.ok()) return answer;
      recent_.assign(recent_.size(), {});
      if (!answer.is(ErrorKind::not_found) || tries == 3) return answer;
    }
  }

  Result<Bytes> send(ByteView request, MutableBytes into) {
    remote::Message answer;
    for (std::uint64_t done = 0; done < request.size(); done += most_data_bytes) {
      const ByteView part = request.subspan(done, std::min(most_data_bytes, request.size() - done));
      const bool is_last = done + part.size() == request.size();
      PERDURE_ASSIGN(answer, session_->call({remote::Op::work,
                                             request.size(),
                                             done,
                                             part.size(),
                                             {},
                                             part,
                                             is_last ? into : MutableBytes{}}));
      bytes_sent_ += sizeof(remote::Header) + part.size();
      bytes_received_ += sizeof(remote::Header) + answer.fields.size();
    }
    bytes_received_ += into.size();
    Decoder in(answer.fields);
    if (in.hash() != hash_bytes(into) || !in.ok()) {
      session_->end({ErrorKind::damaged, "an answer of the pool was damaged on the way"});
      return session_->cause();
    }
    return Bytes(answer.fields.begin() + sizeof(Hash), answer.fields.end());
  }

  const std::shared_ptr<remote::Client> client_;
  const std::shared_ptr<remote::Session> session_;
  Layout layout_;
  bool is_new_ = false;
  Progress progress_;
  std::vector<RecentIds> recent_;
  std::uint64_t bytes_sent_ = 0;
  std::uint64_t bytes_received_ = 0;
};

}  // namespace

Result<std::unique_ptr<Engine>> open_remote_engine(std::shared_ptr<remote::Client> client,
                                                   const Layout& wanted) {
  PERDURE_ASSIGN(const remote::Sessions sessions, client->sessions(1));
  auto engine = std::make_unique<RemoteEngine>(std::move(client), sessions.front());
  PERDURE_TRY(engine->open(wanted));
  return engine;
}

}  // namespace perdure::tables
