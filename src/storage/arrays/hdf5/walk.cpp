#include "storage/arrays/hdf5/walk.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "storage/arrays/hdf5/dataset.hpp"

namespace perdure::arrays::hdf5 {
namespace {

/// A few groups that link to each other have countless paths through them.
constexpr std::size_t most_repeated_links = 20'000;

struct Link {
  std::string name;
  H5L_type_t type = H5L_TYPE_HARD;
};

herr_t note_link(hid_t /*group*/, const char* name, const H5L_info_t* info, void* links) noexcept {
  static_cast<std::vector<Link>*>(links)->push_back({name, info->type});
  return 0;
}

class Walk {
 public:
  explicit Walk(std::shared_ptr<OpenFile> file) : file_(std::move(file)) {}

  Result<ArrayFile> run() && {
    PERDURE_ASSIGN(Id root, checked(H5Gopen2(file_->id(), "/", H5P_DEFAULT)));
    PERDURE_TRY(enter(std::move(root), ""));
    while (!trail_.empty()) {
      Group& group = trail_.back();
      if (group.next == group.links.size()) {
        trail_.pop_back();
        continue;
      }
      const Link link = group.links[group.next++];
      const std::string path = group.prefix + link.name;
      const Status followed = follow(*group.id, link, path);
      if (!followed.ok()) return followed.error().within(in_quotes(path));
    }
    return std::move(found_);
  }

 private:
  using Address = std::pair<std::uint64_t, std::uint64_t>;

  struct Group {
    Id id;
    Address address;
    std::string prefix;
    std::vector<Link> links;
    std::size_t next = 0;
  };

  Status follow(hid_t group, const Link& link, const std::string& path) {
    if (link.type != H5L_TYPE_HARD && link.type != H5L_TYPE_SOFT) {
      found_.foreign.push_back({path, "a link to another file, which isn't followed"});
      return {};
    }
    Id object(H5Oopen(group, link.name.c_str(), *access_));
    if (!object.valid()) {
      if (link.type == H5L_TYPE_HARD) return last_error();
      found_.foreign.push_back({path, "a link to nothing in this file"});
      return {};
    }
    const H5I_type_t kind = H5Iget_type(*object);
    if (kind == H5I_DATASET) return add_dataset(found_, file_, *object, path);
    return kind == H5I_GROUP ? enter(std::move(object), path + '/') : Status{};
  }

  Status enter(Id id, std::string prefix) {
    // Unlike its successors, this call is the same in every release of the library.
    H5G_stat_t status{};
    PERDURE_TRY(succeeded(H5Gget_objinfo(*id, ".", true, &status)));
    Group group{std::move(id), {status.objno[0], status.objno[1]}, std::move(prefix)};
    if (std::ranges::count(trail_, group.address, &Group::address) > 0) return {};
    if (group.prefix.size() > max_region_name) {
      return make_error(ErrorKind::unsupported, "the path has over {} bytes", max_region_name);
    }
    PERDURE_TRY(succeeded(
        H5Literate(*group.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, note_link, &group.links)));
    if (!seen_.insert(group.address).second) repeated_links_ += group.links.size();
    if (repeated_links_ > most_repeated_links) {
      return make_error(ErrorKind::unsupported, "links between groups make over {} further paths",
                        most_repeated_links);
    }
    trail_.push_back(std::move(group));
    return {};
  }

  std::shared_ptr<OpenFile> file_;
  Id access_ = within_file(H5P_LINK_ACCESS);
  ArrayFile found_{ArrayFormat::hdf5};
  std::vector<Group> trail_;  ///< From the root to where the walk is.
  std::set<Address> seen_;
  std::size_t repeated_links_ = 0;
};

Result<ArrayFile> open_and_walk(const std::shared_ptr<ByteSource>& source, const ReadMeter& meter) {
  const Turn turn;
  const Id access = file_access();
  PERDURE_ASSIGN(Id file, checked(H5Fopen(source->label().c_str(), H5F_ACC_RDONLY, *access)));
  return Walk(std::make_shared<OpenFile>(std::move(file), source, meter)).run();
}

}  // namespace

Result<ArrayFile> walk_file(const std::shared_ptr<ByteSource>& source, const ReadMeter& meter) {
  Result<ArrayFile> found = open_and_walk(source, meter);
  if (!found.ok()) return found.error().within("cannot read " + source->label());
  return found;
}

}  // namespace perdure::arrays::hdf5
