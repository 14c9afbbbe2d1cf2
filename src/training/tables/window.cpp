#include "training/tables/window.hpp"

#include <algorithm>

namespace perdure::tables {
namespace {

/// The application waits for one step at most.
constexpr std::size_t rows_in_a_step = 1024;
/// Lookups with no commit between them, as in an evaluation, would else fill the memory.
constexpr std::uint64_t most_unprepared_bytes = 64 * mib;
constexpr std::size_t most_early_sums = 8;

}  // namespace

Window::Window(Medium& medium, std::size_t table)
    : medium_(&medium), table_(table), width_(medium.layout()[table].row_floats()) {}

void Window::ask_for(Bags bags) {
  // It is only a hint, which mustn't take all the memory.
  const std::uint64_t row_bytes = width_ * sizeof(float);
  if ((asked_.size() + bags.ids.size()) * row_bytes > most_batch_bytes) return;
  asked_.insert(asked_.end(), bags.ids.begin(), bags.ids.end());
  if (bags.ends.empty() || bags.ids.empty() || early_.size() == most_early_sums ||
      bags.ends.size() * row_bytes > most_unprepared_bytes) {
    return;
  }
  early_.push_back({std::move(bags)});
}

Status Window::fetch() {
  if (rows_.size() < set_.size() * width_) rows_.resize(set_.size() * width_ * 9 / 8);
  PERDURE_TRY(
      medium_->read(table_, set_.ids().subspan(fetched_), rows_.data() + fetched_ * width_));
  fetched_ = set_.size();
  return {};
}

Status Window::advance(bool is_next, bool& has_worked) {
  if (taken_ < asked_.size()) {
    const std::size_t end = std::min(asked_.size(), taken_ + rows_in_a_step);
    for (; taken_ < end; ++taken_) set_.add(asked_[taken_]);
    prepared_ = set_.size();
    return fetch();
  }
  const auto early =
      std::ranges::find_if(early_, [](const Early& one) { return one.places.empty(); });
  if (early != early_.end()) {
    for (const RowId id : early->bags.ids) early->places.push_back(set_.find(id));
    early->sums.resize(early->bags.ends.size() * (width_ - 1));
    pool_rows(early->sums.data(), {rows_.data(), width_, early->places.data()}, early->bags.shape(),
              width_ - 1);
    return {};
  }
  has_worked = is_next && logged_ < prepared_;
  if (!has_worked) return {};
  const std::size_t count = std::min(rows_in_a_step, prepared_ - logged_);
  return medium_->expect(table_,
                         set_.ids().subspan(std::exchange(logged_, logged_ + count), count));
}

bool Window::step(bool is_next) {
  bool has_worked = true;
  if (!without_exceptions([&] { return advance(is_next, has_worked); }).ok()) clear();
  return has_worked;
}

Result<SourceRows> Window::cover(Ids ids) {
  if ((set_.size() - prepared_) * width_ * sizeof(float) > most_unprepared_bytes) clear();
  const Status fetched = without_exceptions([&] {
    places_.resize(ids.size());
    std::ranges::transform(ids, places_.begin(), [&](RowId id) { return set_.add(id); });
    return fetch();
  });
  if (fetched.ok()) return SourceRows{rows_.data(), width_, places_.data()};
  clear();
  return fetched.error();
}

const std::vector<float>* Window::early_sums(const Bags& bags) const {
  for (const Early& early : early_) {
    if (!early.places.empty() && early.bags == bags) return &early.sums;
  }
  return nullptr;
}

void Window::correct_sums(Ids ids, SourceRows rows) {
  std::vector<const float*> changed(set_.size());
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const std::int64_t place = set_.find(ids[row]);
    if (place != RowSet::absent) changed[static_cast<std::size_t>(place)] = rows[row];
  }
  const std::size_t dim = width_ - 1;
  for (auto& [bags, places, sums] : early_) {
    for (std::size_t item = 0, bag = 0; item < places.size(); ++item) {
      while (item >= bags.ends[bag]) ++bag;
      const float* const after = changed[static_cast<std::size_t>(places[item])];
      if (after == nullptr) continue;
      const float* const before = row_at(places[item]);
      const float weight = bags.weights.empty() ? 1 : bags.weights[item];
      for (std::size_t at = 0; at < dim; ++at)
        sums[bag * dim + at] += weight * (after[at] - before[at]);
    }
  }
}

std::size_t Window::mend(Ids ids, SourceRows rows) {
  if (set_.size() == 0) return 0;
  // The batch is committed, so this mustn't fail. Sums that are dropped are taken again.
  const auto correct = [&] {
    if (!early_.empty()) correct_sums(ids, rows);
    return Status{};
  };
  if (!without_exceptions(correct).ok()) early_.clear();
  std::size_t mended = 0;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const std::int64_t place = set_.find(ids[row]);
    if (place == RowSet::absent) continue;
    std::copy_n(rows[row], width_, row_at(place));
    ++mended;
  }
  return mended;
}

void Window::clear() {
  asked_.clear();
  set_.clear();
  early_.clear();
  taken_ = fetched_ = prepared_ = logged_ = 0;
}

}  // namespace perdure::tables
