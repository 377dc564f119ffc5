#include "share.h"

#include <exception>

namespace graft::generic {

void run_on_threads(const Call& call, int64_t count,
                    const std::function<void(int64_t, int64_t)>& task) {
  std::vector<std::exception_ptr> errors(call.threads());
  call.parallel_for(count, [&](int64_t begin, int64_t end, size_t worker) {
    try {
      task(begin, end);
    } catch (...) {
      errors[worker] = std::current_exception();
    }
  });
  for (const auto& error : errors)
    if (error) std::rethrow_exception(error);
}

}  // namespace graft::generic
