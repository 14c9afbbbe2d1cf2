#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

namespace perdure::test {

/// Paths and contents. A folder's path ends in a slash, and a link's contents start with "-> ".
using FileTree = std::map<std::string, std::string>;

inline void write_tree(const std::filesystem::path& root, const FileTree& tree) {
  for (const auto& [name, text] : tree) {
    std::filesystem::create_directories((root / name).parent_path());
    if (text.starts_with("-> ")) {
      std::filesystem::create_symlink(text.substr(3), root / name);
    } else if (!name.ends_with('/')) {
      std::ofstream(root / name, std::ios::binary) << text;
    }
  }
}

inline FileTree read_tree(const std::string& root) {
  FileTree tree;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    const std::string name = entry.path().string().substr(root.size() + 1);
    if (entry.is_symlink()) {
      tree[name] = "-> " + std::filesystem::read_symlink(entry).string();
    } else if (entry.is_directory()) {
      tree[name + '/'];
    } else {
      std::ostringstream text;
      text << std::ifstream(entry.path(), std::ios::binary).rdbuf();
      tree[name] = text.str();
    }
  }
  return tree;
}

}  // namespace perdure::test
