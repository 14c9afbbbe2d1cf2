#include "output/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace perdure::cli {
namespace {

constexpr Duration between_draws = std::chrono::milliseconds(100);
constexpr std::size_t bar_width = 30;

}  // namespace

ProgressBar::ProgressBar(std::string_view label)
    : label_(label),
      on_terminal_(::isatty(STDERR_FILENO) == 1),
      next_draw_(real_clock().now() + between_draws) {}

void ProgressBar::show(double fraction) {
  if (!on_terminal_ || real_clock().now() < next_draw_) return;
  next_draw_ = real_clock().now() + between_draws;
  fraction = std::clamp(fraction, 0.0, 1.0);
  const std::string filled(static_cast<std::size_t>(fraction * bar_width), '#');
  // The cursor goes back to the start, so that a warning overwrites the bar.
  const std::string line =
      fmt::format("{} [{:<{}}] {:3.0f}%\r", label_, filled, bar_width, 100 * fraction);
  (void)std::fputs(line.c_str(), stderr);
  visible_ = true;
}

void ProgressBar::erase() {
  if (visible_) (void)std::fputs("\r\033[K", stderr);
  visible_ = false;
}

}  // namespace perdure::cli
