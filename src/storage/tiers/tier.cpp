#include "storage/tiers/tier.hpp"

namespace perdure {

Status Tier::put(const std::string& key, ByteView bytes, PutOptions options) {
  options.expected_size = bytes.size();
  PERDURE_ASSIGN(const auto writer, begin_put(key, options));
  PERDURE_TRY(writer->append(bytes));
  return writer->commit();
}

Result<Bytes> Tier::get(const std::string& key, std::uint64_t most_bytes) {
  PERDURE_ASSIGN(const auto reader, open(key));
  if (reader->size() > most_bytes) {
    return Error{ErrorKind::damaged, fmt::format("{} is damaged: it is too large", locate(key)),
                 locate(key)};
  }
  Bytes bytes(reader->size());
  PERDURE_TRY(reader->read(0, bytes));
  return bytes;
}

}  // namespace perdure
