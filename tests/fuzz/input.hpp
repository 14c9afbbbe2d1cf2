#pragma once

// The ways in which a parser may want its bytes.

#include <string>
#include <string_view>

#include "storage/format/encoding.hpp"

namespace perdure::fuzz {

/// The path of a file that holds that until the next call.
std::string file_with(std::string_view input);

/// A folder in memory, which is empty at first.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  const std::string& path() const { return path_; }
  void put(const std::string& name, std::string_view bytes) const;

 private:
  std::string path_ = "/dev/shm/perdure-fuzz-XXXXXX";
};

/// Whether `decode` reads all of it, and finds no fault.
template <class Decode>
bool decodes(Decode decode, std::string_view input) {
  Decoder in(bytes_of(input));
  decode(in);
  return in.finished();
}

/// Unlike `||`, this lets every parser have its turn.
inline bool any(auto... taken) { return (static_cast<bool>(taken) || ...); }

}  // namespace perdure::fuzz
