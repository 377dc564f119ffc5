#include "console.h"

#include <graft/error.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <mutex>
#include <utility>

#include "messages/printable.h"
#include "messages/progress.h"
#include "system/staging.h"

namespace graft::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto first_shown_after = 500ms;
constexpr auto refresh_interval = 100ms;
constexpr const char* erase_line = "\r\033[K";

bool takes_control_codes(int stream) {
  const char* terminal = std::getenv("TERM");
  return isatty(stream) != 0 && !(terminal && terminal == std::string_view("dumb"));
}

// Keeps the status line and all other output out of each other's way.
class Screen {
 public:
  bool write(std::string_view text, std::FILE* stream) {
    const std::lock_guard lock(mutex_);
    erase();
    if (!text.empty()) is_mid_line_ = !text.ends_with('\n');
    return std::fwrite(text.data(), 1, text.size(), stream) == text.size();
  }

  // An empty one goes away. While a write is stuck, as on a full pipe, nothing changes.
  void show_status(const std::string& status) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || is_mid_line_) return;
    if (status.empty()) return erase();
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    std::string line = printable(status).substr(0, size.ws_col > 0 ? size.ws_col - 1 : 79);
    std::ranges::replace_if(
        line, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
    std::fputs(cat(erase_line, line).c_str(), stderr);
    has_status_ = true;
  }

 private:
  void erase() {
    if (std::exchange(has_status_, false)) std::fputs(erase_line, stderr);
  }

  std::mutex mutex_;
  bool has_status_ = false;
  bool is_mid_line_ = false;
} screen;

class Filter : public std::streambuf {
 public:
  explicit Filter(std::FILE* stream) : stream_(stream) {}

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    return screen.write(printable({text, static_cast<size_t>(size)}), stream_) ? size : 0;
  }
  int overflow(int letter) override {
    const char text = traits_type::to_char_type(letter);
    return letter == EOF || xsputn(&text, 1) == 1 ? traits_type::not_eof(letter) : EOF;
  }
  int sync() override { return std::fflush(stream_); }

  std::FILE* stream_;
} filtered_out(stdout), filtered_errors(stderr);

// A handler may do next to nothing, so it wakes the attendant.
sem_t bell;
std::atomic<int> caught_signal = 0;

void catch_unless_ignored(int number) {
  const auto ring = [](int caught) {
    caught_signal = caught;
    sem_post(&bell);
  };
  if (std::signal(number, ring) == SIG_IGN) std::signal(number, SIG_IGN);
}

void wait_for_bell(Clock::duration patience) {
  const std::chrono::nanoseconds end = (Clock::now() + patience).time_since_epoch();
  const timespec deadline{end / 1s, (end % 1s).count()};
  sem_clockwait(&bell, CLOCK_MONOTONIC, &deadline);
}

void attend(const std::stop_token& stop) {
  const bool shows_status = takes_control_codes(STDERR_FILENO);
  for (auto busy_since = Clock::now(); !stop.stop_requested() && caught_signal == 0;) {
    const std::string work = shows_status ? Progress::summary() : "";
    if (work.empty()) busy_since = Clock::now();
    const auto lasted = Clock::now() - busy_since;
    screen.show_status(lasted < first_shown_after ? "" : cat('[', lasted / 1s, " s] ", work));
    wait_for_bell(shows_status ? refresh_interval : 1h);
  }
  screen.show_status("");
  if (caught_signal != 0) end_by(caught_signal);
}

}  // namespace

Console::Console()
    : plain_out_(std::cout.rdbuf(&filtered_out)), plain_errors_(std::cerr.rdbuf(&filtered_errors)) {
  Progress::follow_this_thread();
  sem_init(&bell, 0, 0);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) catch_unless_ignored(number);
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the limit on a file's size then fails like others.
  attendant_ = std::jthread(attend);
}

Console::~Console() {
  attendant_.request_stop();
  sem_post(&bell);
  attendant_.join();
  std::cout.rdbuf(plain_out_);
  std::cerr.rdbuf(plain_errors_);
}

void set_colour(std::string_view code) {
  static const bool has_colours = takes_control_codes(STDOUT_FILENO);
  if (has_colours) screen.write(cat("\033[", code, 'm'), stdout);
}

void end_by(int signal) {
  Staging::abandon_all();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);  // A container's first process outlives its own signals.
}

void erase_status_line() {
  if (takes_control_codes(STDERR_FILENO)) std::fputs(erase_line, stderr);
}

}  // namespace graft::cli
