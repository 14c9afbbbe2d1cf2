#include "c/group_adapter.hpp"

#include <utility>
#include <vector>

namespace perdure {
namespace {

using Callbacks = std::shared_ptr<const perdure_group>;

Status status_from(const char* failure) {
  if (failure == nullptr) return {};
  return make_error(ErrorKind::io, "cannot reach the other ranks: {}", failure);
}

class CallbackReduction final : public Reduction {
 public:
  CallbackReduction(Callbacks callbacks, std::size_t count)
      : callbacks_(std::move(callbacks)), results_(count) {}
  CallbackReduction(const CallbackReduction&) = delete;
  CallbackReduction& operator=(const CallbackReduction&) = delete;
  ~CallbackReduction() override {
    if (started_) callbacks_->release_reduce(callbacks_->context, request_);
  }

  Status start(const std::uint64_t* values, perdure_reduce operation) {
    PERDURE_TRY(status_from(callbacks_->start_reduce(callbacks_->context, values, results_.size(),
                                                     operation, &request_)));
    started_ = true;
    return {};
  }

  Result<bool> poll(bool block) override {
    if (finished_ == 0) {
      PERDURE_TRY(status_from(callbacks_->poll_reduce(callbacks_->context, request_, block ? 1 : 0,
                                                      results_.data(), &finished_)));
    }
    return finished_ != 0;
  }

  std::span<const std::uint64_t> values() const override { return results_; }

 private:
  Callbacks callbacks_;
  std::vector<std::uint64_t> results_;
  void* request_ = nullptr;
  bool started_ = false;
  int finished_ = 0;
};

class CallbackGroup final : public Group {
 public:
  explicit CallbackGroup(Callbacks callbacks) : callbacks_(std::move(callbacks)) {}

  std::uint32_t rank() const override { return callbacks_->rank; }
  std::uint32_t size() const override { return callbacks_->size; }

  Result<std::unique_ptr<Reduction>> start_reduce(std::span<const std::uint64_t> values,
                                                  Reduce operation) override {
    auto reduction = std::make_unique<CallbackReduction>(callbacks_, values.size());
    PERDURE_TRY(reduction->start(values.data(), operation == Reduce::minimum
                                                    ? PERDURE_REDUCE_MINIMUM
                                                    : PERDURE_REDUCE_BITWISE_AND));
    return reduction;
  }

  Status broadcast(MutableBytes bytes, std::uint32_t root) override {
    return status_from(
        callbacks_->broadcast(callbacks_->context, bytes.data(), bytes.size(), root));
  }

  Result<Neighbours> neighbours(std::uint64_t key) override {
    Neighbours found;
    PERDURE_TRY(
        status_from(callbacks_->neighbours(callbacks_->context, key, &found.rank, &found.size)));
    return found;
  }

  Status gather_sized(ByteView mine, MutableBytes all,
                      std::span<const std::size_t> sizes) override {
    return status_from(callbacks_->gather(callbacks_->context, mine.data(), mine.size(), all.data(),
                                          sizes.data()));
  }

  Status scatter_sized(MutableBytes mine, ByteView all,
                       std::span<const std::size_t> sizes) override {
    return status_from(callbacks_->scatter(callbacks_->context, mine.data(), mine.size(),
                                           all.data(), sizes.data()));
  }

 private:
  Callbacks callbacks_;
};

}  // namespace

std::unique_ptr<Group> adapt_group(const perdure_group& callbacks) {
  const auto release = [](const perdure_group* owned) {
    if (owned->release != nullptr) owned->release(owned->context);
    delete owned;
  };
  return std::make_unique<CallbackGroup>(Callbacks(new perdure_group(callbacks), release));
}

}  // namespace perdure
