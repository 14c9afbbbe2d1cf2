#include "analysis/recording/symbols.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/file_system.hpp"

namespace perdure::recording {
namespace {

constexpr std::uint64_t largest_symbol_table = 128 * mib;
constexpr std::size_t longest_symbol = 4096;
constexpr std::size_t longest_name_shown = 120;

/// As many as the file has.
template <class T>
std::vector<T> read_array(File& file, std::uint64_t offset, std::uint64_t count) {
  std::vector<T> items(count);
  items.resize(file.read_at(offset, std::as_writable_bytes(std::span(items))).value_or(0) /
               sizeof(T));
  return items;
}

bool is_what_ran(const std::string& module, const OriginRecord& origin) {
  struct stat facts {};
  return ::stat(module.c_str(), &facts) == 0 && S_ISREG(facts.st_mode) &&
         static_cast<std::uint64_t>(facts.st_size) == origin.module_size &&
         facts.st_mtim.tv_sec == origin.module_modified_ns / 1'000'000'000 &&
         facts.st_mtim.tv_nsec == origin.module_modified_ns % 1'000'000'000;
}

std::string symbol_at(const std::string& module, std::uint64_t offset) {
  const auto file = real_file_system().open(module);
  if (!file.ok()) return "";
  std::vector<char> name = read_array<char>(**file, offset, longest_symbol);
  name.push_back('\0');
  if (!std::string_view(name.data()).starts_with("_Z")) return name.data();
  const std::unique_ptr<char, decltype(&std::free)> plain(
      abi::__cxa_demangle(name.data(), nullptr, nullptr, nullptr), &std::free);
  return plain ? plain.get() : name.data();
}

/// "f<...>(vector<...>)". What follows `operator` is no bracket.
std::string without_template_arguments(std::string_view name) {
  std::string kept;
  int depth = 0;
  bool is_operator = false;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const char letter = name[at];
    is_operator = (is_operator || name.substr(0, at).ends_with("operator")) &&
                  std::string_view("<=>-").find(letter) != std::string_view::npos;
    if (letter == '>' && !is_operator && depth > 0) --depth;
    if (depth == 0) kept += letter;
    if (letter == '<' && !is_operator && depth++ == 0) kept += "...";
  }
  return kept;
}

}  // namespace

std::string short_name(std::string name) {
  if (name.size() > longest_name_shown) name = without_template_arguments(name);
  if (name.size() > longest_name_shown) name.replace(longest_name_shown, std::string::npos, "...");
  return name;
}

std::vector<Symbols::Function> Symbols::functions_of(const std::string& module,
                                                     const OriginRecord& origin) {
  if (!is_what_ran(module, origin)) return {};
  const auto file = real_file_system().open(module);
  if (!file.ok()) return {};
  const auto header = read_array<Elf64_Ehdr>(**file, 0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) return {};
  const auto sections = read_array<Elf64_Shdr>(**file, header[0].e_shoff, header[0].e_shnum);
  auto table = std::ranges::find(sections, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  if (table == sections.end())
    table = std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size() ||
      table->sh_size > largest_symbol_table) {
    return {};
  }
  std::vector<Function> functions;
  for (const Elf64_Sym& symbol :
       read_array<Elf64_Sym>(**file, table->sh_offset, table->sh_size / sizeof(Elf64_Sym))) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
    functions.push_back(
        {symbol.st_value, symbol.st_size, sections[table->sh_link].sh_offset + symbol.st_name});
  }
  std::sort(functions.begin(), functions.end(), [](const Function& a, const Function& b) {
    return std::tie(a.address, a.name_offset) < std::tie(b.address, b.name_offset);
  });
  return functions;
}

std::string Symbols::place_of(const std::string& module, const OriginRecord& origin) {
  const auto [known, is_new] =
      modules_.try_emplace({module, origin.module_size, origin.module_modified_ns});
  if (is_new) known->second = functions_of(module, origin);
  const std::vector<Function>& functions = known->second;
  const std::string_view name = std::string_view(module).substr(module.rfind('/') + 1);

  // A call that ends a function returns to the first address after it.
  const auto after = std::partition_point(functions.begin(), functions.end(), [&](const auto& one) {
    return one.address < origin.address;
  });
  if (after != functions.begin()) {
    const Function& function = *std::prev(after);
    const std::uint64_t offset = origin.address - function.address;
    const std::string symbol =
        offset <= function.size ? symbol_at(module, function.name_offset) : "";
    if (!symbol.empty()) return fmt::format("{}+{:#x} ({})", short_name(symbol), offset, name);
  }
  return fmt::format("{}+{:#x}", name, origin.address);
}

}  // namespace perdure::recording
