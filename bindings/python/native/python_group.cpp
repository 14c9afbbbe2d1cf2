#include "python_group.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>

#include "base/host.hpp"
#include "regions.hpp"

namespace perdure::python {
namespace {

template <class Function>
Status in_python(const Function& function) {
  const nb::gil_scoped_acquire locked;
  try {
    function();
    return {};
  } catch (const nb::python_error& raised) {
    return make_error(ErrorKind::io, "cannot reach the other ranks: {}",
                      error_of(raised.value()).message);
  }
}

/// An object that may be let go without the interpreter's lock.
class Held {
 public:
  Held() = default;
  ~Held() {
    const nb::gil_scoped_acquire locked;
    object.reset();
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;

  nb::object object;
};

nb::object memoryview_of(ByteView bytes) {
  static char nothing = 0;
  char* const start = bytes.empty() ? &nothing : const_cast<char*>(text_of(bytes).data());
  return nb::steal(
      PyMemoryView_FromMemory(start, static_cast<Py_ssize_t>(bytes.size()), PyBUF_WRITE));
}

class PythonReduction final : public Reduction {
 public:
  Result<bool> poll(bool block) override {
    if (!results_.empty()) return true;
    PERDURE_TRY(in_python([&] {
      const nb::object answer = pending.object(block);
      if (!answer.is_none()) results_ = nb::cast<std::vector<std::uint64_t>>(answer);
    }));
    return block || !results_.empty();
  }
  std::span<const std::uint64_t> values() const override { return results_; }

  Held pending;

 private:
  std::vector<std::uint64_t> results_;
};

class PythonGroup final : public Group {
 public:
  explicit PythonGroup(nb::object ranks)
      : rank_(nb::cast<std::uint32_t>(ranks.attr("rank"))),
        size_(nb::cast<std::uint32_t>(ranks.attr("size"))) {
    ranks_.object = std::move(ranks);
  }

  std::uint32_t rank() const override { return rank_; }
  std::uint32_t size() const override { return size_; }

  Result<std::unique_ptr<Reduction>> start_reduce(std::span<const std::uint64_t> values,
                                                  Reduce operation) override {
    auto reduction = std::make_unique<PythonReduction>();
    PERDURE_TRY(in_python([&] {
      reduction->pending.object = ranks_.object.attr("start_reduce")(
          python_bytes(std::as_bytes(values)), operation == Reduce::minimum);
    }));
    return reduction;
  }

  Status broadcast(MutableBytes bytes, std::uint32_t root) override {
    if (bytes.empty()) return {};
    return in_python([&] { ranks_.object.attr("broadcast")(memoryview_of(bytes), root); });
  }

  Result<Neighbours> neighbours(std::uint64_t key) override {
    const std::string place = fmt::format("{} {} {}", host_name(), this_process().machine, key);
    PERDURE_ASSIGN(const std::vector<Bytes> places, gather(bytes_of(place)));
    std::map<Bytes, Neighbours> counts;
    for (const Bytes& one : places) ++counts.try_emplace(one, Neighbours{0, 0}).first->second.size;
    std::vector<Bytes> answers;
    for (const Bytes& one : places) {
      Encoder out;
      out.number(counts[one].rank++);
      out.number(counts[one].size);
      answers.push_back(std::move(out).bytes());
    }
    PERDURE_ASSIGN(const Bytes mine, scatter(answers));
    Decoder in(mine);
    return Neighbours{in.number32(), in.number32()};
  }

  Status gather_sized(ByteView mine, MutableBytes all,
                      std::span<const std::size_t> sizes) override {
    return exchange("gather", mine, all, sizes);
  }
  Status scatter_sized(MutableBytes mine, ByteView all,
                       std::span<const std::size_t> sizes) override {
    return exchange("scatter", mine, all, sizes);
  }

 private:
  Status exchange(const char* method, ByteView mine, ByteView all,
                  std::span<const std::size_t> sizes) {
    return in_python([&] {
      ranks_.object.attr(method)(memoryview_of(mine), memoryview_of(all),
                                 std::vector(sizes.begin(), sizes.end()));
    });
  }

  Held ranks_;
  std::uint32_t rank_;
  std::uint32_t size_;
};

}  // namespace

std::unique_ptr<Group> make_python_group(nb::object ranks) {
  return std::make_unique<PythonGroup>(std::move(ranks));
}

}  // namespace perdure::python
