#pragma once

#include <memory>

#include "storage/arrays/zip_directory.hpp"

namespace perdure::arrays {

class InflatedSpace;

/// Opens the members of one archive, which may outlive this.
///
/// By the time that all of a member has been read, in whatever order, a read has failed if its
/// checksum is wrong. A large deflated one is inflated when it is first needed, into a temporary
/// file that has no name.
class ZipMembers {
 public:
  explicit ZipMembers(std::shared_ptr<ByteSource> archive);

  Result<std::shared_ptr<ByteSource>> open(const ZipEntry& entry) const;

 private:
  std::shared_ptr<ByteSource> archive_;
  std::shared_ptr<InflatedSpace> space_;
};

}  // namespace perdure::arrays
