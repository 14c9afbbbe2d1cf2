#pragma once

// The streams that serializers write to and read from.

#include <perdure/region.h>

#include <array>
#include <cstddef>
#include <ios>
#include <limits>
#include <locale>
#include <streambuf>

namespace perdure {
inline namespace v1 {
namespace detail {

/// Makes numbers written as text come back exactly, whatever the program's locale.
inline void make_exact(std::ios& stream) {
  stream.imbue(std::locale::classic());
  stream.precision(std::numeric_limits<double>::max_digits10);
}

class SinkBuffer final : public std::streambuf {
 public:
  explicit SinkBuffer(perdure_sink* sink) : sink_(sink) { restart(); }

 private:
  void restart() { setp(pending_.data(), pending_.data() + pending_.size()); }

  bool write(const char* bytes, std::streamsize size) {
    return perdure_write(sink_, bytes, static_cast<std::size_t>(size)) == PERDURE_OK;
  }

  int sync() override {
    const bool written = write(pbase(), pptr() - pbase());
    restart();
    return written ? 0 : -1;
  }

  int_type overflow(int_type next) override {
    if (sync() != 0) return traits_type::eof();
    if (traits_type::eq_int_type(next, traits_type::eof())) return traits_type::not_eof(next);
    return sputc(traits_type::to_char_type(next));
  }

  std::streamsize xsputn(const char* bytes, std::streamsize size) override {
    if (size <= epptr() - pptr()) return std::streambuf::xsputn(bytes, size);
    return sync() == 0 && write(bytes, size) ? size : 0;
  }

  perdure_sink* sink_;
  std::array<char, 4096> pending_{};
};

class SourceBuffer final : public std::streambuf {
 public:
  SourceBuffer(const void* bytes, std::size_t size) {
    // setg takes non-const pointers, though nothing is written through them.
    char* const first = const_cast<char*>(static_cast<const char*>(bytes));
    setg(first, first, first + size);
  }

 private:
  pos_type seekoff(off_type distance, std::ios::seekdir from, std::ios::openmode mode) override {
    const char* const origin = from == std::ios::beg   ? eback()
                               : from == std::ios::cur ? gptr()
                                                       : egptr();
    return seekpos(origin - eback() + distance, mode);
  }

  pos_type seekpos(pos_type position, std::ios::openmode /*mode*/) override {
    const off_type offset = position;
    if (offset < 0 || offset > egptr() - eback()) return off_type{-1};
    setg(eback(), eback() + offset, egptr());
    return position;
  }
};

}  // namespace detail
}  // namespace v1
}  // namespace perdure
