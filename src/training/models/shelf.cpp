#include "training/models/shelf.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/host.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "base/threads.hpp"
#include "checkpoint/staging/budget.hpp"
#include "storage/format/envelope.hpp"
#include "storage/store/pack_set.hpp"
#include "storage/tiers/directory_tier.hpp"

namespace perdure::models {
namespace {

constexpr std::string_view held_magic = "PRDRHELD";
constexpr std::string_view held_suffix = ".model";
constexpr std::uint64_t block = 4 * kib;

std::uint64_t footprint(const StoredRegion& region) {
  return round_up(region.info->size_bytes(), block);
}

/// In memory as much as staging would take, and on a disk nine tenths of what is free.
Result<std::uint64_t> spare_capacity(const std::string& path, std::uint64_t used) {
  PERDURE_ASSIGN(const VolumeFacts volume, real_file_system().volume(path));
  if (!volume.in_memory) return (volume.free_bytes + used) / 10 * 9;
  const MemoryFacts memory = memory_facts();
  return std::min(configured_staging({}, /*is_only_tier=*/false, memory),
                  obtainable_staging(volume, memory) + used);
}

/// A keeper that is started without the job's settings must still find the tensors that overflowed,
/// or it would take their models for lost. So the first rack lists the others.
Status add_earlier_racks(std::vector<Rack>& racks) {
  const std::string list = racks.front().path + "/racks";
  const Result<std::string> earlier = read_small_file(list);
  if (!earlier.is(ErrorKind::not_found)) PERDURE_TRY(earlier);
  const std::string text = earlier.value_or("");
  for (const std::string_view path : split(text, '\0')) {
    if (path.empty() || std::ranges::count(racks, path, &Rack::path) > 0) continue;
    if (real_file_system().list(std::string(path)).is(ErrorKind::not_found)) continue;
    racks.push_back({std::string(path), /*capacity=*/1});  // It takes nothing new.
  }
  std::string now;
  for (const Rack& rack : std::span(racks).subspan(1)) now += rack.path + '\0';
  return now == text ? Status{} : write_private_file(list, bytes_of(now));
}

}  // namespace

struct Shelf::Space {
  /// Says whether it had a spare file of that size, which now has that path.
  bool reuse(std::uint64_t size, const std::string& path) {
    const std::lock_guard lock(mutex);
    const auto spare = spares.find(size);
    if (spare == spares.end() || !real_file_system().rename(spare->second, path).ok()) return false;
    spares.erase(spare);
    return true;
  }

  Rack rack;
  std::atomic<std::uint64_t> used = 0;  ///< Without the spares.
  std::atomic<bool> keeps_files = false;
  std::mutex mutex;
  std::multimap<std::uint64_t, std::string> spares;  ///< Paths, by their files' sizes.
};

struct Shelf::Tensor {
  ~Tensor() {
    if (space->keeps_files) return;
    if (is_checked) {
      const std::lock_guard lock(space->mutex);
      space->spares.emplace(size, std::move(path));
    } else {
      // It is never used again, since a trial that was given up on may still be writing it.
      (void)real_file_system().remove_file(path);
    }
    space->used -= footprint();
  }

  std::uint64_t footprint() const { return round_up(size, block); }

  std::shared_ptr<Space> space;
  std::string path;
  std::uint64_t size = 0;
  /// Not so for one that is being filled, is damaged, or is an earlier keeper's and wasn't synced.
  std::atomic<bool> is_checked = false;
  bool is_condemned = false;  ///< Under the shelf's mutex.
};

Result<std::unique_ptr<Shelf>> Shelf::open(std::vector<Rack> racks) {
  std::unique_ptr<Shelf> shelf(new Shelf);
  PERDURE_TRY(Site::make_rack(racks.front()));
  PERDURE_TRY(add_earlier_racks(racks));
  for (Rack& rack : racks) {
    PERDURE_TRY(Site::make_rack(rack));
    shelf->spaces_.emplace_back(new Space{std::move(rack)});
  }
  PERDURE_TRY(shelf->adopt());
  for (const auto& space : shelf->spaces_) {
    if (space->rack.capacity != 0) continue;
    PERDURE_ASSIGN(space->rack.capacity, spare_capacity(space->rack.path, space->used));
  }
  return shelf;
}

Shelf::~Shelf() {
  sweep();
  for (const auto& space : spaces_) space->keeps_files = true;
}

std::shared_ptr<Shelf::Tensor> Shelf::make_tensor(std::size_t rack, std::string name,
                                                  std::uint64_t size) {
  const std::shared_ptr<Space>& space = spaces_[rack];
  space->used += round_up(size, block);
  name.insert(0, space->rack.path + '/');
  return std::shared_ptr<Tensor>(new Tensor{space, std::move(name), size});
}

Status Shelf::adopt() {
  std::map<std::pair<std::string, std::uint64_t>, std::pair<std::size_t, std::string>> files;
  std::vector<std::string> strays;
  std::set<std::uint64_t> numbers;
  const auto first = make_directory_tier(real_file_system(), spaces_.front()->rack.path);
  for (std::size_t rack = 0; rack < spaces_.size(); ++rack) {
    const auto tier = make_directory_tier(real_file_system(), spaces_[rack]->rack.path);
    PERDURE_ASSIGN(const auto entries, tier->list(""));
    for (const TierEntry& entry : entries) {
      const std::string stem = entry.name.substr(0, entry.name.find('.'));
      if (entry.name.ends_with(held_suffix))
        numbers.insert(whole_number<std::uint64_t>(stem).value_or(0));
      if (!entry.name.ends_with(tensor_suffix)) continue;
      PERDURE_ASSIGN(const auto file, tier->open(entry.name));
      files[{stem, file->size()}] = {rack, entry.name};
      strays.push_back(tier->locate(entry.name));
    }
  }
  std::set<std::string> needed;
  for (const std::uint64_t number : numbers) {
    const Bytes bytes = first->get(fmt::format("{}{}", number, held_suffix), gib).value_or({});
    Result<Manifest> manifest =
        decode_manifest(open_envelope(held_magic, bytes, "").value_or({}), "");
    const SharedHeld held(new Held{manifest.value_or({})});
    for (std::size_t index = 0; index < held->manifest.regions.size(); ++index) {
      const ChunkKey key = contents_of(held->manifest, index);
      const auto file =
          files.find({stem_of(key), held->manifest.regions[index].info->size_bytes()});
      std::shared_ptr<Tensor>& tensor = held->tensors.emplace_back(tensors_[key].lock());
      if (tensor || file == files.end()) continue;
      tensors_[key] = tensor =
          make_tensor(file->second.first, file->second.second, file->first.second);
      needed.insert(tensor->path);
    }
    models_[number] = held;
    if (!manifest.ok()) remove(number);
  }
  // Only now, since a model that goes takes along the tensors that no other is known to have.
  for (const auto& [number, held] : models()) {
    if (!missing(*held).empty()) remove(number);
  }
  for (const std::string& path : strays) {
    if (!needed.contains(path)) (void)real_file_system().remove_file(path);
  }
  return {};
}

std::string Shelf::manifest_path(std::uint64_t number) const {
  return fmt::format("{}/{}{}", spaces_.front()->rack.path, number, held_suffix);
}

std::map<std::uint64_t, Shelf::SharedHeld> Shelf::models() const {
  const std::lock_guard lock(mutex_);
  return models_;
}

Shelf::SharedHeld Shelf::find(std::uint64_t number) const {
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(number);
  return found == models_.end() ? nullptr : found->second;
}

std::uint64_t Shelf::used_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& space : spaces_) bytes += space->used;
  return bytes;
}

std::uint64_t Shelf::capacity() const {
  std::uint64_t bytes = 0;
  for (const auto& space : spaces_) bytes += space->rack.capacity;
  return bytes;
}

Shelf::SharedHeld Shelf::prepare(Manifest manifest) {
  SharedHeld held(new Held{std::move(manifest)});
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(tensors_, [](const auto& entry) { return entry.second.expired(); });
    for (std::size_t index = 0; index < held->manifest.regions.size(); ++index) {
      const auto found = tensors_.find(contents_of(held->manifest, index));
      held->tensors.push_back(found == tensors_.end() ? nullptr : found->second.lock());
    }
  }
  for (std::size_t index = 0; index < held->tensors.size(); ++index) {
    if (held->tensors[index] && !is_sound(*held, index)) held->tensors[index].reset();
  }
  return held;
}

bool Shelf::is_sound(const Held& held, std::size_t region) {
  Tensor& tensor = *held.tensors[region];
  if (tensor.is_checked) return real_file_system().exists(tensor.path).value_or(false);
  const StoredRegion& stored = held.manifest.regions[region];
  Bytes buffer;
  for (std::size_t chunk = stored.first_chunk; chunk < stored.first_chunk + stored.chunk_count;
       ++chunk) {
    buffer.resize(held.manifest.chunks[chunk].raw_size);
    if (!read(held, chunk, buffer).ok()) return false;
  }
  tensor.is_checked = true;
  return true;
}

std::vector<std::size_t> Shelf::missing(const Held& held) {
  std::unordered_set<ChunkKey, ChunkKey::Hasher> seen;
  std::vector<std::size_t> regions;
  for (std::size_t index = 0; index < held.tensors.size(); ++index) {
    if (!held.tensors[index] && held.manifest.regions[index].chunk_count > 0 &&
        seen.insert(contents_of(held.manifest, index)).second) {
      regions.push_back(index);
    }
  }
  return regions;
}

bool Shelf::fits(const Held& held) const {
  std::map<const Space*, std::uint64_t> used;
  for (const auto& space : spaces_) used[space.get()] = space->used;
  return fits_beside(held, std::move(used));
}

bool Shelf::would_fit(const Held& held, std::span<const std::uint64_t> gone) const {
  std::map<std::uint64_t, SharedHeld> staying = models();
  for (const std::uint64_t number : gone) staying.erase(number);
  std::map<const Space*, std::uint64_t> used;
  std::unordered_set<const Tensor*> seen;
  const auto count = [&](const Held& one) {
    for (const auto& tensor : one.tensors) {
      if (tensor && seen.insert(tensor.get()).second)
        used[tensor->space.get()] += tensor->footprint();
    }
  };
  count(held);
  for (const auto& [number, other] : staying) count(*other);
  return fits_beside(held, std::move(used));
}

bool Shelf::fits_beside(const Held& held, std::map<const Space*, std::uint64_t> used) const {
  return std::ranges::all_of(missing(held), [&](std::size_t region) {
    const std::uint64_t size = footprint(held.manifest.regions[region]);
    const auto space = std::ranges::find_if(
        spaces_, [&](const auto& one) { return used[one.get()] + size <= one->rack.capacity; });
    if (space != spaces_.end()) used[space->get()] += size;
    return space != spaces_.end();
  });
}

Status Shelf::reserve(Held& held, std::span<const std::size_t> regions, std::uint64_t batch,
                      const std::function<Status()>& carry_on) {
  std::vector<const Tensor*> unmade;
  std::uint64_t unmade_bytes = 0;
  for (const std::size_t region : regions) {
    const StoredRegion& stored = held.manifest.regions[region];
    std::size_t rack = 0;
    while (rack + 1 < spaces_.size() &&
           spaces_[rack]->used + footprint(stored) > spaces_[rack]->rack.capacity) {
      ++rack;
    }
    const auto& tensor = held.tensors[region] = make_tensor(
        rack, tensor_name(contents_of(held.manifest, region), batch), stored.info->size_bytes());
    if (tensor->space->reuse(tensor->size, tensor->path)) continue;
    unmade.push_back(tensor.get());
    unmade_bytes += tensor->size;
  }
  sweep();
  // Memory counts against the limit of whoever allocates it, which must not be a trial.
  std::ranges::sort(unmade, std::greater(), &Tensor::size);
  return parallel_for(unmade.size(), threads_for(unmade_bytes),
                      [&](std::size_t index, std::size_t) -> Status {
                        PERDURE_TRY(carry_on());
                        const Tensor& tensor = *unmade[index];
                        PERDURE_ASSIGN(const auto file, real_file_system().create(tensor.path));
                        PERDURE_TRY(file->allocate(tensor.size));
                        return file->close();
                      });
}

const std::string& Shelf::path_of(const Held& held, std::size_t region) {
  return held.tensors[region]->path;
}

Status Shelf::place(std::uint64_t number, const SharedHeld& held) {
  PERDURE_TRY(
      write_private_file(manifest_path(number), seal_envelope(held_magic, encode(held->manifest))));
  const std::lock_guard lock(mutex_);
  for (std::size_t index = 0; index < held->tensors.size(); ++index) {
    std::shared_ptr<Tensor>& tensor = held->tensors[index];
    std::weak_ptr<Tensor>& known = tensors_[contents_of(held->manifest, index)];
    if (!tensor) {
      tensor = known.lock();
    } else if (!tensor->is_condemned) {
      tensor->is_checked = true;
      known = tensor;
    }
  }
  models_[number] = held;
  return {};
}

void Shelf::sweep() {
  for (const auto& space : spaces_) {
    std::unique_lock lock(space->mutex);
    const auto spares = std::exchange(space->spares, {});
    lock.unlock();
    for (const auto& [size, path] : spares) (void)real_file_system().remove_file(path);
  }
}

void Shelf::remove(std::uint64_t number) {
  (void)real_file_system().remove_file(manifest_path(number));
  std::unique_lock lock(mutex_);
  const auto gone = models_.extract(number);
  lock.unlock();
}

Status Shelf::read(const Held& held, std::size_t chunk, MutableBytes into) {
  const StoredRegion& region = held.manifest.region_of(chunk);
  const auto& tensor =
      held.tensors[static_cast<std::size_t>(&region - held.manifest.regions.data())];
  if (!tensor) return Error{ErrorKind::damaged, "a tensor was lost as the model came in"};
  const auto file = real_file_system().open(tensor->path);
  const Result<std::size_t> count =
      file.ok() ? (*file)->read_at((chunk - region.first_chunk) * region.chunk_size, into)
                : file.error();
  if (!count.ok() && !count.is(ErrorKind::not_found)) return count.error();
  if (count.value_or(0) == into.size() &&
      hash_bytes(into) == held.manifest.chunks[chunk].raw_hash) {
    return {};
  }
  condemn(tensor);
  return damage(tensor->path, describe_chunk(held.manifest, chunk) + " fails its checksum");
}

void Shelf::condemn(const std::shared_ptr<Tensor>& tensor) {
  {
    const std::lock_guard lock(mutex_);
    tensor->is_condemned = true;
    tensor->is_checked = false;
    std::erase_if(tensors_, [&](const auto& entry) { return entry.second.lock() == tensor; });
  }
  for (const auto& [number, held] : models()) {
    if (std::ranges::count(held->tensors, tensor) > 0) remove(number);
  }
}

}  // namespace perdure::models
