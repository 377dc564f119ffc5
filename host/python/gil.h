// Work outside the GIL, also on a daemon thread while the interpreter exits.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>

namespace graft::python {

// An exiting Python ends any other thread that asks for the GIL, by unwinding its stack. No C++
// frame survives that, so the thread sleeps instead, as it does from Python 3.14 on.
template <class Call>
auto taking_gil(const Call& call) try {
  return call();
} catch (const abi::__forced_unwind&) {
  for (;;) pause();
}

class ReleasedGil {
 public:
  ReleasedGil() {
    ++count;
    state_ = PyEval_SaveThread();
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    --count;
    taking_gil([&] { PyEval_RestoreThread(state_); });
  }

  // `exit` destroys the static objects of Graft and its plugins, so no thread may still use them.
  static void wait_at_exit() {
    pthread_atfork(nullptr, nullptr, [] { count = 0; });
    Py_AtExit([] {
      is_awaited = true;
      while (count > 0) usleep(1000);
    });
  }

  static inline std::atomic<bool> is_awaited = false;

 private:
  static inline std::atomic<int> count = 0;

  PyThreadState* state_;
};

template <class Body>
auto without_gil(const Body& body) {
  const ReleasedGil released;
  return body();
}

}  // namespace graft::python
