// The ways in which Python ends a run early.
#pragma once

#include <graft/session.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <ctime>

#include "gil.h"

namespace graft::python {

// The part of graft.RunOptions that has an effect. Use it under the GIL.
class StopRequest {
 public:
  bool terminate() const { return source_.stop_requested(); }
  void set_terminate(bool terminate) {
    if (terminate) {
      source_.request_stop();
    } else if (source_.stop_requested()) {
      source_ = {};
    }
  }

  std::optional<double> timeout() const { return timeout_; }
  void set_timeout(std::optional<double> seconds) {
    if (seconds) require(*seconds >= 0, "timeout is ", *seconds, "; give seconds, or None");
    timeout_ = seconds;
  }

  // For a run that starts now.
  RunOptions run_options() const {
    using Clock = std::chrono::steady_clock;
    constexpr double endless = 1e9;  // And the clock would overflow soon after.
    RunOptions options{.stop = source_.get_token()};
    if (timeout_ && *timeout_ < endless)
      options.deadline =
          Clock::now() + duration_cast<Clock::duration>(std::chrono::duration<double>(*timeout_));
    return options;
  }

 private:
  std::stop_source source_;
  std::optional<double> timeout_;
};

// For RunOptions::is_interrupted, without the GIL. Now and then it runs Python's signal handlers,
// and says whether one has raised an exception, which then stays set. It also ends the runs of
// daemon threads when the interpreter exits.
class SignalCheck {
 public:
  bool operator()() {
    if (ReleasedGil::is_awaited) return true;
    const Time now = coarse_time();
    if (!due_) due_ = now + interval;
    if (now < *due_) return false;
    if (gettid() != getpid()) {  // Only the main thread handles signals.
      due_ = Time::max();
      return false;
    }
    due_.reset();
    const nanobind::gil_scoped_acquire held;
    return PyErr_CheckSignals() != 0;
  }

 private:
  using Time = std::chrono::nanoseconds;

  // Much cheaper than steady_clock.
  static Time coarse_time() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
  }

  // Taking the GIL from a busy thread costs 5 ms.
  static constexpr std::chrono::milliseconds interval{100};

  std::optional<Time> due_;
};

}  // namespace graft::python
