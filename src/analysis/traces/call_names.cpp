#include "analysis/traces/call_names.hpp"

#include <array>
#include <string>

#include "base/text.hpp"

namespace perdure {
namespace {

struct CallsWithEffect {
  Effect effect;
  std::string_view names;  ///< Each between blanks.
};

constexpr std::array<CallsWithEffect, 7> libc_calls{{
    {Effect::open, " open openat creat fopen fdopen freopen mkstemp mkostemp "},
    {Effect::close, " close fclose "},
    {Effect::read, " read pread readv preadv fread fgets "},
    {Effect::write, " write pwrite writev pwritev fwrite fputs "},
    {Effect::seek, " lseek fseek fseeko fsetpos rewind "},
    {Effect::stat, " stat lstat fstat fstatat statx xstat lxstat fxstat fxstatat "},
    {Effect::sync, " fsync fdatasync sync syncfs msync fflush "},
}};

/// "open" for "__open64_2", and "fread" for "fread_unlocked".
std::string_view plain_libc_name(std::string_view name) {
  while (name.starts_with('_')) name.remove_prefix(1);
  for (const std::string_view suffix : {"_chk", "_unlocked", "_2", "2", "64v", "64"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return name;
}

Effect effect_in_libc(std::string_view name) {
  const std::string word = ' ' + std::string(plain_libc_name(name)) + ' ';
  for (const CallsWithEffect& calls : libc_calls) {
    if (calls.names.find(word) != std::string_view::npos) return calls.effect;
  }
  return Effect::other;
}

Effect effect_in_mpiio(std::string_view name) {
  for (const Effect effect :
       {Effect::open, Effect::close, Effect::read, Effect::write, Effect::seek, Effect::sync}) {
    if (name.find(name_of(effect)) != std::string_view::npos) return effect;
  }
  return Effect::other;
}

Effect effect_in_mpi(std::string_view name) {
  if (name.starts_with("mpi_")) name.remove_prefix(4);
  for (const std::string_view start :
       {"wait", "recv", "mrecv", "send", "ssend", "probe", "mprobe", "barrier", "bcast", "all",
        "reduce", "gather", "scatter", "scan", "exscan", "neighbor", "win_fence"}) {
    if (name.starts_with(start) && !name.ends_with("_init")) return Effect::wait;
  }
  return Effect::other;
}

}  // namespace

Layer layer_of_call(std::string_view category, std::string_view name) {
  std::string word = lower_case(category);
  std::erase_if(word, [](char c) { return c == '-' || c == '_'; });
  for (const Layer layer :
       {Layer::posix, Layer::stdio, Layer::mpiio, Layer::perdure, Layer::phase, Layer::other}) {
    if (word == name_of(layer)) return layer;
  }
  if (name.starts_with("MPI_File_")) return Layer::mpiio;
  return word == name_of(Layer::mpi) || name.starts_with("MPI_") ? Layer::mpi : Layer::other;
}

Effect effect_of_call(Layer layer, std::string_view name) {
  switch (layer) {
    case Layer::posix:
    case Layer::stdio:
      return effect_in_libc(name);
    case Layer::mpiio:
      return effect_in_mpiio(lower_case(name));
    case Layer::mpi:
      return effect_in_mpi(lower_case(name));
    default:
      return Effect::other;
  }
}

std::optional<Effect> effect_named(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(Effect::other); ++i) {
    if (name == name_of(static_cast<Effect>(i))) return static_cast<Effect>(i);
  }
  return std::nullopt;
}

}  // namespace perdure
