// Perdure's own files. They are sealed here, or their hashes would turn nearly all inputs away.

#include <algorithm>
#include <stdexcept>

#include "input.hpp"
#include "storage/fingerprint/print_file.hpp"
#include "storage/format/codec.hpp"
#include "storage/format/envelope.hpp"
#include "storage/format/pack.hpp"
#include "storage/format/parity.hpp"
#include "targets.hpp"
#include "training/models/link.hpp"
#include "training/models/roster.hpp"
#include "training/redo/index_file.hpp"
#include "training/rows/record.hpp"
#include "training/tables/dense.hpp"

namespace perdure::fuzz {
namespace {

/// Mends the hash of each envelope that is read from it.
class SealingReader final : public ObjectReader {
 public:
  explicit SealingReader(std::string_view file) : file_(file) {}

  std::uint64_t size() const override { return file_.size(); }

  Status read(std::uint64_t offset, MutableBytes into) override {
    if (offset > size() || into.size() > size() - offset) return damage("input", "it is cut short");
    const std::string_view part = file_.substr(offset, into.size());
    std::ranges::copy(bytes_of(part), into.begin());
    if (part.size() < envelope_overhead || !part.starts_with("PRDR")) return {};
    const ByteView payload = bytes_of(part.substr(12, part.size() - envelope_overhead));
    std::ranges::copy(seal_envelope(part.substr(0, 8), payload), into.begin());
    return {};
  }

 private:
  std::string_view file_;
};

/// The input is the payloads of its frames, each as a text.
bool read_table_index(std::string_view input) {
  static const Folder folder;
  tables::LogFolder log{&real_file_system(), folder.path()};
  tables::Position start;
  std::string file;
  for (Decoder in(bytes_of(input)); in.ok() && !in.finished() && file.size() < 64 * kib;) {
    const std::string payload = in.text();
    if (file.empty()) {
      Decoder heading(bytes_of(payload));
      log.id = heading.fixed64();
      tables::decode_layout(heading);
      tables::decode_progress(heading);
      start = tables::decode_position(heading);
    }
    const std::uint64_t salt = file.empty() ? 0 : log.salt(start) + file.size();
    file += text_of(tables::Frame::of(bytes_of(payload), salt).blocks());
  }
  folder.put("index", file);
  return tables::load_index(log).ok();
}

}  // namespace

/// The input is an index's sections, which hold the manifests.
bool read_pack(std::string_view input) {
  const Bytes index = seal_envelope(magic::index, bytes_of(input));
  constexpr std::size_t room_for_chunks = 4 * kib;
  Encoder out;
  out.raw(pack_header());
  out.raw(Bytes(room_for_chunks));
  out.raw(index);
  out.fixed64(index.size());
  out.raw(bytes_of(std::string_view("PRDRTAIL")));
  const Bytes pack = std::move(out).bytes();
  const auto read = [&](std::uint64_t offset, MutableBytes into) -> Status {
    if (offset > pack.size() || into.size() > pack.size() - offset) {
      throw std::out_of_range("a read past the pack's end");
    }
    std::copy_n(pack.data() + offset, into.size(), into.data());
    return {};
  };
  return read_pack_index(pack.size(), read, "pack").ok();
}

/// The input is a codec, a shuffle, a raw size and the stored bytes.
bool read_chunk(std::string_view input) {
  Decoder in(bytes_of(input));
  const Compressor how{in.number(1) == 0 ? Codec::lz4 : Codec::zstd,
                       static_cast<std::uint8_t>(in.number(max_shuffle))};
  Bytes raw(in.number(64 * kib));
  const std::string stored = in.text();
  return in.ok() && how.shuffle > 0 && !raw.empty() &&
         decompress(how, bytes_of(stored), raw, "chunk").ok();
}

bool read_parity(std::string_view input) {
  Decoder in(bytes_of(input));
  const ParityPiece piece = decode_parity_piece(in);
  if (!in.finished()) return false;
  for (const Segment& segment : piece.stripe) {
    if (segment.size() > segment.print.size - segment.offset() || segment.size() > piece.size()) {
      throw std::out_of_range("a segment outside its image");
    }
  }
  return true;
}

bool read_fingerprints(std::string_view input) {
  const auto file = PrintFile::open(std::make_shared<SealingReader>(input), "prints");
  return file.ok() && check_prints(**file).ok();
}

bool read_tables(std::string_view input) {
  static const tables::Layout layout = *tables::make_layout({{"a", 100, 4}, {"b", 1000, 1}});
  const ByteView bytes = bytes_of(input);
  const auto record = tables::Record::parse(layout, tables::Frame::of(bytes, 0));
  if (record.ok()) record->seal_entries();
  return any(record.ok(), read_table_index(input),
             tables::parse_dense(std::make_shared<const Bytes>(bytes.begin(), bytes.end())).ok());
}

/// An entry of the journal, or what one node tells another of a model.
bool read_models(std::string_view input) {
  Decoder in(bytes_of(input));
  const models::Change change = models::decode_change(in);
  if (in.finished()) {
    models::Roster roster;
    roster.apply(change);
    for (const models::Model& model : roster.whole().models) {
      if (models::check_labels(model).ok()) models::model_of(models::attributes_of(model));
    }
  }
  return any(in.finished(), models::decode_plain_manifest(input).ok(),
             decodes(models::decode_model, input),
             decodes([](Decoder& numbers) { models::decode_numbers(numbers); }, input));
}

}  // namespace perdure::fuzz
