#include "output/whole_file.hpp"

#include "base/draft_file.hpp"

namespace perdure::cli {

Status write_whole_file(const std::string& path, std::string_view text) {
  DraftFile file(path, /*may_replace=*/true);
  PERDURE_TRY(file.create());
  PERDURE_TRY(file.write(0, text));
  return file.publish();
}

}  // namespace perdure::cli
