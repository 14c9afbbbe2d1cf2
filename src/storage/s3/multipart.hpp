#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "storage/s3/client.hpp"

namespace perdure::s3 {

/// AWS's limits. A part other than the last must also have 5 MiB.
inline constexpr std::size_t most_parts = 10'000;
inline constexpr std::uint64_t largest_part = 5 * gib;

/// The size of the part that starts at `offset`. Parts are equal as far as the expected size, and
/// then grow fast enough for the stream to be a hundred times as long.
std::uint64_t part_size(std::uint64_t offset, std::uint64_t expected_size);

/// The body of one request: copies, and views of bytes that their owner keeps as they are.
class Part {
 public:
  Part() = default;
  Part(Part&&) = default;
  Part& operator=(Part&&) = default;

  void add(ByteView bytes, bool stable);
  std::span<const ByteView> pieces() const { return pieces_; }
  std::uint64_t size() const { return size_; }
  std::uint64_t memory() const { return memory_; }

 private:
  std::vector<Bytes> copies_;  ///< None grows past its first capacity, so the views stay good.
  std::vector<ByteView> pieces_;
  std::uint64_t size_ = 0;
  std::uint64_t memory_ = 0;
};

/// Succeeds if the upload isn't there.
Status abort_upload(Client& client, const std::string& key, const std::string& upload_id);

/// Sends the parts of one upload, several at a time. Unless told that the upload is complete, its
/// destructor aborts it. For one thread.
class MultipartUpload {
 public:
  MultipartUpload(Client& client, std::string key) : client_(client), key_(std::move(key)) {}
  ~MultipartUpload();
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;

  /// `headers` go with the object.
  Status begin(const Fields& headers);
  /// Returns once there is room to fill another such part.
  Status add(Part part);
  /// Waits for all parts, and returns the body of the request that joins them.
  Result<std::string> finish();
  void set_complete() { id_.clear(); }

  const std::string& id() const { return id_; }

 private:
  void send_until_stopped();
  Result<std::string> send(const Part& part, std::size_t number);

  Client& client_;
  std::string key_;
  std::string id_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Part> queued_;
  std::vector<std::string> etags_;  ///< One for each part that a thread has taken.
  std::size_t unsent_ = 0;
  std::uint64_t unsent_memory_ = 0;
  Status outcome_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace perdure::s3
