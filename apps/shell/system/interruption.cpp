#include "system/interruption.hpp"

#include <csignal>
#include <initializer_list>

namespace perdure::cli {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

extern "C" void note_signal(int signal) { noted_signal = signal; }

}  // namespace

void defer_interruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    if (std::signal(signal, note_signal) == SIG_IGN) (void)std::signal(signal, SIG_IGN);
  }
}

bool was_interrupted() { return noted_signal != 0; }

void die_if_interrupted() {
  if (!was_interrupted()) return;
  (void)std::signal(noted_signal, SIG_DFL);
  (void)std::raise(noted_signal);
}

}  // namespace perdure::cli
