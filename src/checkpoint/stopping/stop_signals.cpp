#include "checkpoint/stopping/stop_signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>

namespace perdure {
namespace {

std::mutex listeners_mutex;
int listeners = 0;
std::atomic<pid_t> listening_process = 0;
std::atomic<bool> signal_has_come = false;

extern "C" void note_stop_signal(int signal) {
  if (::getpid() == listening_process) {
    signal_has_come = true;
    return;
  }
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGTERM, SIGUSR1}) {
    struct sigaction action {};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action = {};
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace

StopSignals::StopSignals() {
  const std::lock_guard lock(listeners_mutex);
  ++listeners;
  listening_process = ::getpid();
  replace_handlers(SIG_DFL, note_stop_signal);
}

StopSignals::~StopSignals() {
  const std::lock_guard lock(listeners_mutex);
  if (--listeners > 0) return;
  replace_handlers(note_stop_signal, SIG_DFL);
  signal_has_come = false;
}

bool StopSignals::has_come() { return signal_has_come; }

}  // namespace perdure
