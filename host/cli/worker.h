// Work that may crash or hang, in a process of its own.
#pragma once

#include <graft/error.h>

#include <functional>
#include <string>

namespace graft::cli {

// Says what the worker was doing: `pass "acme.fuse" crashed: Segmentation fault`.
class WorkerLost : public Error {
 public:
  using Error::Error;
};

// Starts this program again with the same arguments, since forking after oneTBB has started is
// unsafe. There, this same call does `work`; in both, it returns the exit status that `work` gives.
// The worker shares the standard streams, and has hung once one Activity (see activity.h) has
// lasted `patience` seconds. Each pass is an Activity, and so is loading a library.
int in_worker(double patience, const std::function<int()>& work);

// For use in a worker: a text that it leaves to those that the same command starts after it.
void leave_note(const std::string& note);
std::string last_note();

}  // namespace graft::cli
