// Reads files of arrays as its standard input says, and answers each line with one, or with
// "error MESSAGE". Names are in hexadecimal.
//
//   open TYPE|- little|big PATH     ok FORMAT COUNT, and then a line for each array:
//                                     NAME RANK|- TYPE ELEMENT_SIZE SHAPE... / GRAIN...
//                                   or for each foreign one: NAME - foreign WHAT
//   read INDEX START... SHAPE...    ok COUNT, and then that many bytes
//   scan INDEX                      ok, after reading all of it in tiles on two threads
//   meter                           ok BYTES, read since the open

#include <fmt/format.h>

#include <iostream>
#include <sstream>

#include "base/threads.hpp"
#include "storage/arrays/array_file.hpp"
#include "storage/arrays/tiles.hpp"
#include "storage/format/typing.hpp"

namespace perdure {
namespace {

std::string in_hex(std::string_view text) {
  std::string digits;
  for (const char c : text) digits += fmt::format("{:02x}", static_cast<unsigned char>(c));
  return digits;
}

class Reader {
 public:
  Result<std::string> obey(const std::string& line) {
    std::istringstream words(line);
    std::string verb;
    words >> verb;
    if (verb == "open") return open(words);
    if (verb == "meter") return fmt::format("ok {}\n", meter_->load());
    std::size_t index = 0;
    words >> index;
    return verb == "scan" ? scan(*file_.arrays.at(index)) : read(*file_.arrays.at(index), words);
  }

 private:
  Result<std::string> open(std::istream& words) {
    std::string type;
    std::string order;
    std::string path;
    std::getline(words >> type >> order >> std::ws, path);
    ArrayFileOptions options{.raw_is_big_endian = order == "big", .meter = meter_};
    if (type != "-") {
      PERDURE_ASSIGN(options.raw_type, parse_element_type(type));
    }
    file_ = {};
    *meter_ = 0;
    PERDURE_ASSIGN(file_, open_array_file(path, options));
    std::string answer = fmt::format("ok {} {}\n", name_of(file_.format),
                                     file_.arrays.size() + file_.foreign.size());
    for (const auto& array : file_.arrays) {
      const RegionInfo& info = array->info();
      const auto region = exported_from(info);
      answer += fmt::format("{} {} {} {} {} / {}\n", in_hex(region ? region->name : info.name),
                            region ? std::to_string(region->rank) : "-", name_of(info.type),
                            info.element_size, fmt::join(info.shape, " "),
                            fmt::join(array->grain(), " "));
    }
    for (const ForeignArray& foreign : file_.foreign) {
      answer += fmt::format("{} - foreign {}\n", in_hex(foreign.name), foreign.type);
    }
    return answer;
  }

  static Result<std::string> read(Array& array, std::istream& words) {
    Box box = whole_box(array.info().shape);
    for (std::uint64_t& start : box.start) words >> start;
    for (std::uint64_t& extent : box.shape) words >> extent;
    std::string cells(cells_in(box.shape) * array.info().element_size, '?');
    PERDURE_TRY(array.read(box, std::as_writable_bytes(std::span(cells))));
    return fmt::format("ok {}\n", cells.size()) + cells;
  }

  static Result<std::string> scan(Array& array) {
    const RegionInfo& info = array.info();
    const Tiles tiles(whole_box(info.shape), mib / info.element_size, array.grain());
    std::vector<Bytes> buffers(2);
    PERDURE_TRY(parallel_for(tiles.size(), buffers.size(), [&](auto index, auto thread) {
      buffers[thread].resize(cells_in(tiles[index].shape) * info.element_size);
      return array.read(tiles[index], buffers[thread]);
    }));
    return "ok\n";
  }

  ReadMeter meter_ = std::make_shared<ReadMeter::element_type>();
  ArrayFile file_;
};

}  // namespace
}  // namespace perdure

int main() {
  perdure::Reader reader;
  for (std::string line; std::getline(std::cin, line);) {
    const auto answer = reader.obey(line);
    std::cout << (answer.ok() ? *answer : "error " + answer.error().message + '\n') << std::flush;
  }
  return 0;
}
