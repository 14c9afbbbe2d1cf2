#include "memory/far/region.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csetjmp>
#include <csignal>
#include <numeric>
#include <random>

#include "base/log.hpp"
#include "fake_memory.hpp"

namespace perdure::far {
namespace {

using testing::HasSubstr;

thread_local sigjmp_buf after_bus_error;

bool gets_bus_error(const volatile std::uint64_t& word) {
  struct sigaction jump {};
  struct sigaction before {};
  jump.sa_handler = [](int /*signal*/) { siglongjmp(after_bus_error, 1); };
  ::sigaction(SIGBUS, &jump, &before);
  volatile bool signalled = true;
  if (sigsetjmp(after_bus_error, 1) == 0) {
    [[maybe_unused]] const std::uint64_t value = word;
    signalled = false;
  }
  ::sigaction(SIGBUS, &before, nullptr);
  return signalled;
}

void on_threads(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::vector<std::jthread> threads;
  for (std::size_t thread = 0; thread < count; ++thread) threads.emplace_back(body, thread);
}

/// Each test runs with all that this kernel has, and as on an old one without privilege.
class FarRegion : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    const Descriptor probe(static_cast<int>(::syscall(SYS_userfaultfd, 1)));
    if (!probe.valid()) GTEST_SKIP() << "userfaultfd is not allowed here";
    set_log_sink([this](std::string_view line) { log_ += line; });
  }
  void TearDown() override {
    region_.reset();
    set_log_sink({});
  }

  void open(std::uint64_t pages, std::uint64_t cache_pages) {
    options_.wishes.local_bytes = cache_pages * page_;
    options_.wishes.page_size = page_;
    options_.abilities = {.moves = GetParam(), .kernel_faults = GetParam()};
    options_.borrow = [this](std::uint64_t size, std::uint64_t unit) {
      return Result<std::unique_ptr<remote::Memory>>(
          std::make_unique<FakeMemory>(pool_, size, unit));
    };
    pages_ = pages;
    region_ = *Region::open("test", pages * page_, options_);
  }

  /// With the pages' numbers in them, and none local.
  void open_filled(std::uint64_t pages, std::uint64_t cache_pages) {
    open(pages, cache_pages);
    for (std::uint64_t page = 0; page < pages; ++page) word(page) = last_word(page) = page + 1;
    advise_all(PERDURE_FAR_PAGE_OUT);
  }

  std::uint64_t& word(std::uint64_t page, std::size_t index = 0) const {
    return reinterpret_cast<std::uint64_t*>(region_->data() + page * page_)[index];
  }
  std::uint64_t& last_word(std::uint64_t page) const { return word(page, page_ / 8 - 1); }
  void expect_numbers(std::uint64_t first, std::uint64_t end) const {
    for (std::uint64_t page = first; page < end; ++page) {
      ASSERT_EQ(word(page), page + 1);
      ASSERT_EQ(last_word(page), page + 1);
    }
  }
  void advise_all(perdure_far_advice advice) {
    ASSERT_TRUE(region_->advise(0, region_->size(), advice).ok());
  }
  perdure_far_statistics counts() const { return region_->statistics()->counts; }

  std::uint64_t page_ = system_page_size();
  std::uint64_t pages_ = 0;
  FakePool pool_;
  Options options_;
  std::string log_;
  std::unique_ptr<Region> region_;
};

INSTANTIATE_TEST_SUITE_P(, FarRegion, testing::Bool(),
                         [](const auto& test) { return test.param ? "new" : "old"; });

TEST_P(FarRegion, ThreadsLoseNoWriteInFourTimesTheCache) {
  constexpr std::size_t threads = 4;
  open(512, 128);
  std::vector<std::vector<std::uint64_t>> expected(threads, std::vector<std::uint64_t>(pages_));
  on_threads(threads, [&](std::size_t thread) {
    std::mt19937 random(thread);
    for (int turn = 0; turn < 400; ++turn) {
      const std::uint64_t first = random() % pages_;
      const std::uint64_t end = std::min<std::uint64_t>(first + (turn % 16 == 0 ? 60 : 1), pages_);
      const bool pins = turn % 8 == 1;
      ASSERT_TRUE(!pins || region_->pin(first * page_, page_).ok());
      for (std::uint64_t page = first; page < end; ++page) {
        ASSERT_EQ(word(page, thread)++, expected[thread][page]++);
      }
      ASSERT_TRUE(!pins || region_->unpin(first * page_, page_).ok());
      const perdure_far_advice advice = turn % 2 == 0 ? PERDURE_FAR_PAGE_OUT : PERDURE_FAR_PREFETCH;
      ASSERT_TRUE(turn % 25 != 0 || region_->advise(first * page_ / 2, 20 * page_, advice).ok());
      ASSERT_LE(counts().resident_bytes, 128 * page_);
    }
  });
  for (std::uint64_t page = 0; page < pages_; ++page) {
    for (std::size_t thread = 0; thread < threads; ++thread) {
      ASSERT_EQ(word(page, thread), expected[thread][page]);
    }
  }
  const Statistics statistics = *region_->statistics();
  EXPECT_GT(statistics.counts.pages_written, pages_);
  EXPECT_EQ(std::reduce(statistics.refaults.begin(), statistics.refaults.end()),
            statistics.counts.pages_fetched);
}

TEST_P(FarRegion, APageThatIsWrittenWhileItIsEvictedKeepsEveryWrite) {
  open(64, 16);
  std::atomic<bool> is_done = false;
  std::uint64_t writes = 0;
  std::jthread writer([&] {
    for (volatile std::uint64_t& counter = word(3); !is_done; ++writes) {
      counter = counter + 1;
      if (writes % 1024 == 0) std::this_thread::yield();
    }
  });
  while (counts().pages_written < 30) {
    advise_all(PERDURE_FAR_PAGE_OUT);
    std::this_thread::yield();
  }
  is_done = true;
  writer.join();
  EXPECT_EQ(word(3), writes);
}

TEST_P(FarRegion, MoreThreadsThanLocalPagesGetThroughAccessesThatStraddle) {
  struct [[gnu::packed]] Straddling {
    std::uint64_t value;
  };
  constexpr std::size_t threads = 40;
  open(8 * threads, 16);
  on_threads(threads, [&](std::size_t thread) {
    for (std::uint64_t turn = 0; turn < 8; ++turn) {
      std::byte* const edge = region_->data() + (8 * thread + 2 * (turn % 4) + 1) * page_;
      auto* const both = reinterpret_cast<volatile Straddling*>(edge - 4);
      ASSERT_EQ(std::uint64_t{both->value}, turn / 4 * 0x100000001);
      both->value = (turn / 4 + 1) * 0x100000001;
    }
  });
}

TEST_P(FarRegion, LargePagesWork) {
  for (const std::uint64_t size : {128 * kib, 2 * mib}) {
    region_.reset();
    page_ = size;
    open_filled(18, 16);
    expect_numbers(0, pages_);
    EXPECT_GE(counts().bytes_read, pages_ * size);
  }
}

TEST_P(FarRegion, OnlyPagesThatHaveChangedTravel) {
  open(256, 32);
  for (std::uint64_t page = 0; page < pages_; ++page) ASSERT_EQ(word(page), 0U);
  word(7) = 1;
  advise_all(PERDURE_FAR_PAGE_OUT);
  EXPECT_EQ(counts().reads, 0U);
  EXPECT_EQ(counts().bytes_written, page_);
  EXPECT_EQ(counts().resident_bytes, 0U);
  EXPECT_EQ(counts().pages_touched, pages_);

  EXPECT_EQ(word(7), 1U);
  advise_all(PERDURE_FAR_PAGE_OUT);
  EXPECT_EQ(counts().remote_faults, 1U);
  EXPECT_EQ(counts().bytes_written, page_);

  word(7) = 0;
  advise_all(PERDURE_FAR_PAGE_OUT);
  EXPECT_EQ(word(7), 0U);
}

TEST_P(FarRegion, AScanIsReadAheadUnlessAdvisedAgainst) {
  open_filled(2048, 512);
  expect_numbers(0, pages_);
  const perdure_far_statistics scanned = counts();
  EXPECT_LT(scanned.reads, pages_ / 4);
  EXPECT_GT(scanned.pages_prefetched, pages_ / 2);

  advise_all(PERDURE_FAR_PAGE_OUT);
  advise_all(PERDURE_FAR_RANDOM);
  expect_numbers(0, 100);
  EXPECT_EQ(counts().remote_faults, scanned.remote_faults + 100);
}

TEST_P(FarRegion, HotPagesStayLocalThroughAScan) {
  constexpr std::uint64_t hot = 16;
  options_.wishes.prefetch_bytes = 0;
  open_filled(2048, 128);
  for (std::uint64_t page = hot; page < 600; ++page) {
    expect_numbers(0, hot);
    expect_numbers(page, page + 1);
  }
  expect_numbers(600, pages_);
  const std::uint64_t before = counts().remote_faults;
  expect_numbers(0, hot);
  EXPECT_EQ(counts().remote_faults, before);
}

TEST_P(FarRegion, RefaultsShowWhatCacheALoopNeeds) {
  options_.wishes.prefetch_bytes = 0;
  open(512, 128);
  for (int round = 0; round < 3; ++round) {
    for (std::uint64_t page = 0; page < 384; ++page) ++word(page);
  }
  // It lacks half of the region. An eviction that falls behind shifts a few.
  const Statistics statistics = *region_->statistics();
  EXPECT_GT(std::reduce(&statistics.refaults[15], &statistics.refaults[18]), 2 * 384U * 9 / 10);
}

TEST_P(FarRegion, PinnedPagesStayMappedForSystemCalls) {
  open_filled(256, 32);
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor out(ends[0]);
  const Descriptor in(ends[1]);
  if (!GetParam()) {
    EXPECT_EQ(::syscall(SYS_write, in.get(), &last_word(4), 16), -1);
    EXPECT_EQ(errno, EFAULT);
  }
  ASSERT_TRUE(region_->pin(5 * page_ - 8, 16).ok());
  expect_numbers(10, pages_);
  advise_all(PERDURE_FAR_PAGE_OUT);
  EXPECT_EQ(counts().resident_bytes, 2 * page_);
  std::array<std::uint64_t, 2> words{};
  ASSERT_EQ(::write(in.get(), &last_word(4), 16), 16);
  ASSERT_EQ(::read(out.get(), words.data(), 16), 16);
  EXPECT_THAT(words, testing::ElementsAre(5, 6));
}

TEST_P(FarRegion, PinsNestAndLeaveRoom) {
  open_filled(256, 32);
  EXPECT_TRUE(region_->pin(0, 17 * page_).is(ErrorKind::no_space));
  EXPECT_TRUE(region_->pin(page_, pages_ * page_).is(ErrorKind::invalid_argument));
  EXPECT_TRUE(region_->pin(0, 16 * page_).ok());
  EXPECT_TRUE(region_->pin(0, page_).ok());
  expect_numbers(0, pages_);
  EXPECT_TRUE(region_->unpin(0, 16 * page_).ok());
  EXPECT_TRUE(region_->unpin(0, 2 * page_).is(ErrorKind::wrong_state));
  EXPECT_EQ(counts().pinned_bytes, page_);
}

TEST_P(FarRegion, AScanGoesOnInTheLeastRoomThatPinsLeave) {
  open_filled(1400, 1024);
  advise_all(PERDURE_FAR_SEQUENTIAL);
  ASSERT_TRUE(region_->advise(1024 * page_, 376 * page_, PERDURE_FAR_PREFETCH).ok());
  ASSERT_TRUE(region_->pin(0, 1008 * page_).ok());
  advise_all(PERDURE_FAR_PAGE_OUT);
  expect_numbers(1024, pages_);
  EXPECT_LE(counts().resident_bytes, 1024 * page_);
}

TEST_P(FarRegion, PrefetchingFetchesInTheBackground) {
  open_filled(256, 128);
  ASSERT_TRUE(region_->advise(100 * page_, 40 * page_, PERDURE_FAR_PREFETCH).ok());
  while (counts().pages_prefetched < 40) std::this_thread::yield();
  expect_numbers(100, 140);
  EXPECT_EQ(counts().remote_faults, 0U);
}

TEST_P(FarRegion, DiscardingGivesZerosWhereverThePagesAre) {
  open_filled(256, 64);
  expect_numbers(0, 150);
  ASSERT_TRUE(region_->pin(20 * page_, 1).ok());
  ASSERT_TRUE(region_->advise(page_ + 8, 199 * page_, PERDURE_FAR_DISCARD).ok());
  EXPECT_EQ(counts().pinned_bytes, page_);
  for (std::uint64_t page = 0; page < pages_; ++page) {
    ASSERT_EQ(word(page), page >= 2 && page <= 200 ? 0 : page + 1);
    ASSERT_EQ(last_word(page), page >= 1 && page < 200 ? 0 : page + 1);
  }
}

TEST_P(FarRegion, PagesThatTheProgramDropsOrLocksDisturbNoOthers) {
  open_filled(512, 128);
  ASSERT_TRUE(region_->pin(0, 3 * page_).ok());
  ASSERT_EQ(::madvise(&word(0), 2 * page_, MADV_DONTNEED), 0);
  ASSERT_EQ(::syscall(SYS_mlock, &word(2), page_), 0);
  ASSERT_TRUE(region_->unpin(0, 3 * page_).ok());
  EXPECT_EQ(word(0), 0U);
  advise_all(PERDURE_FAR_PAGE_OUT);
  expect_numbers(2, pages_);
  ASSERT_TRUE(region_->pin(0, 8 * page_).ok());
  EXPECT_EQ(word(1), 0U);
  expect_numbers(2, 8);
}

TEST_P(FarRegion, DamagedPagesAreReadAgainAndNeverShown) {
  options_.wishes.prefetch_bytes = 0;
  open_filled(64, 16);
  pool_.damages_reads = true;
  expect_numbers(0, 10);
  EXPECT_EQ(pool_.rereads, 10);
  pool_.damages_rereads = true;
  EXPECT_TRUE(gets_bus_error(word(20)));
  EXPECT_TRUE(region_->check().is(ErrorKind::damaged));
}

TEST_P(FarRegion, ALostPoolGivesErrorsOneCallbackAndSignals) {
  std::atomic<int> calls = 0;
  options_.on_failure = [&](const Error& error) {
    calls += error.kind == ErrorKind::timeout ? 1 : 100;
  };
  open_filled(64, 32);
  expect_numbers(1, 2);
  pool_.fails_reads = true;
  const Status pinned = region_->pin(40 * page_, page_);
  ASSERT_TRUE(pinned.is(ErrorKind::timeout));
  EXPECT_THAT(pinned.error().message, HasSubstr("pool a:1 is silent"));
  EXPECT_THAT(log_, testing::AllOf(HasSubstr("far region \"test\""), HasSubstr("a:1 is silent")));
  EXPECT_EQ(calls, 0);
  for (const std::uint64_t page : {40, 41, 40}) EXPECT_TRUE(gets_bus_error(word(page)));
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(counts().pinned_bytes, 0U);
  expect_numbers(1, 2);
}

TEST_P(FarRegion, TheCallbackGetsASignalFromALostPageAndDoesNotHang) {
  std::atomic<bool> was_signalled = false;
  options_.on_failure = [&](const Error& /*error*/) {
    EXPECT_FALSE(region_->may_be_destroyed());
    was_signalled = gets_bus_error(word(50));
  };
  open_filled(64, 32);
  pool_.fails_reads = true;
  EXPECT_TRUE(gets_bus_error(word(40)));
  EXPECT_TRUE(was_signalled);
  EXPECT_TRUE(region_->may_be_destroyed());
}

TEST_P(FarRegion, TheChildOfAForkGetsNoOtherMemoryAtItsAddresses) {
  open_filled(64, 16);
  pool_.fails_reads = true;
  EXPECT_TRUE(gets_bus_error(word(40)));
  const pid_t child = ::fork();
  if (child == 0) {
    const void* const got =
        ::mmap(region_->data(), page_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::syscall(SYS_exit_group, got == region_->data() || region_->may_be_destroyed() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_P(FarRegion, PagesThatCannotBeWrittenBackStayLocal) {
  open(64, 32);
  for (std::uint64_t page = 0; page < 8; ++page) word(page) = last_word(page) = page + 1;
  pool_.fails_writes = true;
  EXPECT_TRUE(region_->advise(0, region_->size(), PERDURE_FAR_PAGE_OUT).is(ErrorKind::io));
  expect_numbers(0, 8);
}

TEST(PlainFarRegion, NeedsNoPoolAndCountsWhatIsTouched) {
  const std::uint64_t page = 64 * kib;
  const auto region = Region::open("plain", 100 * page + 1, {.wishes = {1, 0, page}});
  ASSERT_TRUE(region.ok());
  std::byte* const data = (*region)->data();
  data[0] = data[1] = data[5 * page] = data[100 * page] = std::byte{1};
  EXPECT_EQ((*region)->statistics()->counts.pages_touched, 3U);
  EXPECT_TRUE((*region)->pin(0, 100 * page + 1).ok());
  EXPECT_TRUE((*region)->advise(1, 100 * page, PERDURE_FAR_DISCARD).ok());
  EXPECT_EQ(std::count(data, data + 100 * page + 1, std::byte{1}), 1);
}

}  // namespace
}  // namespace perdure::far
