#pragma once

// Where each page of a region is, and which should leave next. It does no I/O, and takes no lock.
//
//     away ──fetch──▶ mapped, on probation ──park──▶ in a crate ──retire──▶ away
//                     mapped, hot ◀────────fault───────┘
//
// Nothing shows that a mapped page is used. So a page is first *parked*: unmapped, but kept. A
// fault on it then makes it hot, and hot pages are parked only when they crowd out the others.

#include <optional>

#include "memory/far/geometry.hpp"
#include "memory/far/ghosts.hpp"
#include "memory/far/grace.hpp"
#include "memory/far/mapping.hpp"
#include "memory/far/read_ahead.hpp"
#include "memory/far/statistics.hpp"

namespace perdure::far {

enum class Place : std::uint8_t {
  away,
  busy,  ///< One thread has claimed it, and is moving or transferring it.
  mapped,
  crated,  ///< Parked, or fetched and not yet mapped.
  lost,
};

/// All zeros is a page that was never touched.
struct Page {
  PageNumber previous;
  PageNumber next;
  std::uint32_t where;  ///< Its crate, or its ghost's ticket.
  std::uint16_t pins;
  Place place;
  Pattern pattern : 2;
  bool is_hot : 1;
  bool is_stored : 1;  ///< The pools have it. Otherwise it was zeros when it last left.
  bool was_mapped : 1;
};

struct Crate {
  std::uint32_t previous = none;
  std::uint32_t next = none;
  std::vector<PageNumber> pages;  ///< By slot, with `none` for those that have left.
  std::uint32_t count = 0;
  bool is_ahead = false;  ///< Its pages were fetched, and not parked.
  std::uint64_t filled_at = 0;
};

/// Work towards free room. The crate and its pages are claimed for whoever does it.
struct Chore {
  enum class Kind : std::uint8_t {
    park,    ///< Move the crate's pages into it; then `parked`.
    retire,  ///< Write them back, and drop the memory unless the crate is full; then `retired`.
    drop,    ///< Drop the memory of a spare crate; then `dropped`.
  };
  Kind kind;
  std::uint32_t crate;
};

class Cache {
 public:
  /// `table` has room for a Page for each.
  Cache(const Geometry& geometry, Mapping table);

  const Page& page(PageNumber number) const { return pages_[number]; }
  const Crate& crate(std::uint32_t number) const { return crates_[number]; }
  /// Of a page that is crated.
  std::uint32_t slot_of(PageNumber number) const;
  /// Pages of memory in use, for whatever purpose.
  std::uint32_t used() const { return used_; }
  std::uint32_t pinned() const { return pinned_; }
  /// What the pinned pages leave.
  std::uint32_t room() const {
    return geometry_.cache_pages - std::min(pinned_, geometry_.cache_pages);
  }
  std::uint64_t touched() const { return touched_; }
  const Refaults& refaults() const { return refaults_; }
  Grace& grace() { return grace_; }

  // A fetch claims pages and takes room for them. It ends with `arrived` or `abandon`.

  std::vector<PageNumber> claim_absent(Range range);
  /// Abandons as much of a claim's end as might never fit beside the pinned pages.
  void trim_claim(std::vector<PageNumber>& pages);
  bool take_room(std::uint32_t count);
  /// Room, and a crate for it. A whole one may come with the memory of retired pages.
  std::optional<std::uint32_t> take_crate(std::uint32_t count);
  /// Without a crate, the page has been mapped. Returns how many of them the pools had.
  std::uint32_t arrived(std::vector<PageNumber> pages, std::uint32_t crate);
  void abandon(std::span<const PageNumber> pages);
  /// These have been moved from their crate into the view.
  void mapped(std::uint32_t crate, Run run);

  /// Whether there is work that would keep faults from waiting for room.
  bool wants_tidying() const;
  /// Nothing if all that could go is busy. `is_urgent` is for a thread that has found no room.
  std::optional<Chore> next_chore(bool is_urgent);
  /// For a page that is crated, or mapped and not pinned. Others up to `range.end` may go with it.
  std::optional<Chore> chore_to_evict(Range range);
  std::optional<Chore> chore_to_drop();
  /// `stayed` are the slots whose pages the kernel kept mapped.
  void parked(std::uint32_t crate, std::span<const std::uint32_t> stayed);
  /// `is_stored` goes by slot.
  void retired(std::uint32_t number, const std::vector<bool>& is_stored);
  /// After a write-back has failed.
  void keep(std::uint32_t crate);
  void dropped(std::uint32_t crate);

  /// Either pins all of them or none. With `is_brief`, they may take the cache's last pages.
  Status pin(Range range, bool is_brief);
  Status unpin(Range range);
  void set_pattern(Range range, Pattern pattern);
  /// For a page that isn't busy, and whose memory has been dropped. It is zeros from now on.
  void discard(PageNumber number);
  void lose(PageNumber number);

 private:
  std::uint32_t spare_room() const;
  bool wants_parking() const;
  Queue<Page>& queue_of(const Page& page) { return page.is_hot ? hot_ : probation_; }
  void enter_view(PageNumber number);
  void leave_crate(std::uint32_t number, std::uint32_t slot);
  void shelve(std::uint32_t number, bool is_ahead);
  PageNumber next_victim();
  std::optional<Chore> chore_to_park();
  Chore chore_to_retire(std::uint32_t number);
  std::uint32_t take_empty_crate();

  const Geometry geometry_;
  const Mapping table_;
  Page* const pages_;
  std::vector<Crate> crates_;
  Queue<Page> probation_;
  Queue<Page> hot_;
  Queue<Crate> parked_;
  Queue<Crate> ahead_;
  std::vector<std::uint32_t> empty_;
  std::vector<std::uint32_t> spare_;  ///< Full of memory that holds no page.
  Ghosts ghosts_;
  Grace grace_;
  Refaults refaults_{};
  std::uint32_t used_ = 0;
  std::uint32_t pinned_ = 0;
  std::uint32_t parked_pages_ = 0;
  std::uint32_t parking_credit_ = 0;  ///< Only arrivals earn it, so data that fits is left alone.
  std::uint32_t refusals_ = 0;        ///< Pages in a row that the kernel wouldn't let go of.
  std::uint64_t arrivals_ = 0;
  std::uint64_t touched_ = 0;
};

}  // namespace perdure::far
