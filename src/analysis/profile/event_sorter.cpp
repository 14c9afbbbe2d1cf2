#include "analysis/profile/event_sorter.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <queue>
#include <tuple>

#include "analysis/profile/index_format.hpp"

namespace perdure {
namespace {

/// The merge holds one piece of each batch.
constexpr std::size_t events_in_a_piece = 1024;
constexpr std::int64_t not_a_phase = std::numeric_limits<std::int64_t>::min();

/// Takes off the front of `items` those that have the first one's `field`.
template <class Item, class Field>
std::span<const Item> take_alike(std::span<const Item>& items, Field Item::*field) {
  std::size_t count = 1;
  while (count < items.size() && items[count].*field == items[0].*field) ++count;
  return std::exchange(items, items.subspan(count)).first(count);
}

}  // namespace

/// Goes through what one batch has of one process. In the spill, a phase is its own `phase`.
class EventSorter::Cursor {
 public:
  Cursor(File& spill, std::span<const Piece> pieces)
      : spill_(spill), pieces_(pieces), batch_(pieces.front().batch) {}

  Result<bool> next() {
    while (!unpacker_.next()) {
      if (pieces_.empty()) return false;
      buffer_.resize(pieces_.front().size);
      PERDURE_ASSIGN(const std::size_t got, spill_.read_at(pieces_.front().offset, buffer_));
      if (got != buffer_.size()) return Error{ErrorKind::io, "a temporary file was cut short"};
      unpacker_ = RowUnpacker<EventColumn::count>(buffer_);
      pieces_ = pieces_.subspan(1);
    }
    return true;
  }

  const EventRow& row() const { return unpacker_.row(); }

  bool is_after(const Cursor& other) const {
    return std::tuple(row()[EventColumn::start_ns], other.phase_end_ns(), batch_) >
           std::tuple(other.row()[EventColumn::start_ns], phase_end_ns(), other.batch_);
  }

 private:
  std::int64_t phase_end_ns() const {
    return row()[EventColumn::phase] == no_id ? not_a_phase : row()[EventColumn::end_ns];
  }

  File& spill_;
  std::span<const Piece> pieces_;
  std::uint32_t batch_;
  Bytes buffer_;
  RowUnpacker<EventColumn::count> unpacker_;
};

EventSorter::EventSorter(std::unique_ptr<File> spill, std::size_t batch_events)
    : spill_(std::move(spill)), batch_events_(batch_events) {}

Status EventSorter::add(const TraceEvent& event, bool is_phase) {
  keys_.push_back({event.process, static_cast<std::uint32_t>(events_.size()), event.start_ns,
                   is_phase ? event.end_ns : not_a_phase});
  events_.push_back(event);
  return events_.size() < batch_events_ ? Status{} : spill_batch();
}

Status EventSorter::spill_batch() {
  const auto is_before = [](const Key& a, const Key& b) {
    return std::tie(a.process, a.start_ns, b.phase_end_ns) <
           std::tie(b.process, b.start_ns, a.phase_end_ns);
  };
  if (!std::ranges::is_sorted(keys_, is_before)) std::ranges::stable_sort(keys_, is_before);
  RowPacker<EventColumn::count> packer;
  packed_.clear();
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    const TraceEvent& event = events_[keys_[i].index];
    packer.add(row_of(event, keys_[i].phase_end_ns == not_a_phase ? no_id : event.operation));
    const bool goes_on = i + 1 < keys_.size() && keys_[i + 1].process == event.process;
    if (goes_on && packer.rows() < events_in_a_piece) continue;
    const ByteView piece = packer.bytes();
    pieces_.push_back({event.process, batches_, spilled_bytes_ + packed_.size(), piece.size()});
    packed_.insert(packed_.end(), piece.begin(), piece.end());
    packer.clear();
  }
  PERDURE_TRY(spill_->write_at(spilled_bytes_, packed_));
  spilled_bytes_ += packed_.size();
  ++batches_;
  keys_.clear();
  events_.clear();
  return {};
}

Status EventSorter::drain(const std::function<Status(TraceEvent&)>& visit) {
  PERDURE_TRY(spill_batch());
  events_.shrink_to_fit();
  keys_.shrink_to_fit();
  std::ranges::stable_sort(pieces_, {}, &Piece::process);
  for (std::span<const Piece> rest = pieces_; !rest.empty();) {
    PERDURE_TRY(merge(take_alike(rest, &Piece::process), visit));
  }
  spill_.reset();
  return {};
}

Status EventSorter::merge(std::span<const Piece> pieces,
                          const std::function<Status(TraceEvent&)>& visit) {
  const auto is_after = [](const Cursor* a, const Cursor* b) { return a->is_after(*b); };
  std::priority_queue<Cursor*, std::vector<Cursor*>, decltype(is_after)> waiting(is_after);
  std::deque<Cursor> cursors;
  while (!pieces.empty()) {
    Cursor& cursor = cursors.emplace_back(*spill_, take_alike(pieces, &Piece::batch));
    PERDURE_TRY(cursor.next());
    waiting.push(&cursor);
  }
  while (!waiting.empty()) {
    Cursor* const cursor = waiting.top();
    waiting.pop();
    // Most traces are nearly in order, so one batch stays in front for long.
    bool has_more = true;
    while (has_more && (waiting.empty() || !cursor->is_after(*waiting.top()))) {
      TraceEvent event = event_of(cursor->row());
      PERDURE_TRY(visit(event));
      PERDURE_ASSIGN(has_more, cursor->next());
    }
    if (has_more) waiting.push(cursor);
  }
  return {};
}

}  // namespace perdure
