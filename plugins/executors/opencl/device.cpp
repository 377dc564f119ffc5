#include "device.h"

#include <clblast_c.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <limits>
#include <sstream>
#include <thread>

#include "common/strided.h"
#include "context.h"

namespace graft::opencl {
namespace {

// No address of the host's has the top bit.
constexpr uintptr_t device_bit = uintptr_t{1} << 63;
constexpr int offset_bits = 40;
// A loop that the host never waits for would fill the queue without end.
constexpr size_t longest_queue = 4096;

constexpr const char* prelude = R"(
typedef struct { int sizes[MAX_RANK], strides[MAX_RANK]; } Walk;

static inline int locate(Walk walk, int index) {
  int offset = 0;
#pragma unroll
  for (int axis = 0; axis < MAX_RANK; ++axis) {
    if (walk.sizes[axis] == 0) return offset + index * walk.strides[axis];
    offset += index % walk.sizes[axis] * walk.strides[axis];
    index /= walk.sizes[axis];
  }
  return offset;
}

// Unlike fmax and fmin, these spread NaN.
static inline float larger(float a, float b) { return a > b || isnan(a) ? a : b; }
static inline float smaller(float a, float b) { return a < b || isnan(a) ? a : b; }
)";

// A forked child would wait for the driver's threads for ever.
bool has_lost_driver = false;

void require_driver() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { has_lost_driver = true; });
  require(!has_lost_driver,
          "OpenCL cannot be used in the fork of a process that has used it; start "
          "the process anew, as with multiprocessing's \"spawn\"");
}

std::filesystem::path cache_folder(const Attributes& options) {
  if (!options.text("cache").empty()) return options.text("cache");
  if (const char* cache = std::getenv("XDG_CACHE_HOME")) return cat(cache, "/graft/opencl");
  const char* home = std::getenv("HOME");
  return cat(home ? home : "", "/.cache/graft/opencl");
}

size_t block_number(const void* address) {
  return (reinterpret_cast<uintptr_t>(address) & ~device_bit) >> offset_bits;
}

}  // namespace

int32_t narrow(int64_t number) {
  // With room for a kernel to step past the end.
  constexpr int64_t limit = std::numeric_limits<int32_t>::max() - (1 << 20);
  require(number >= -limit && number <= limit, "the size ", number,
          " is beyond what the device's kernels can count");
  return static_cast<int32_t>(number);
}

Walk::Walk(const Sizes& shape, const Sizes& steps) {
  const StridedWalk<1> merged(shape, {steps});
  const auto axes = merged.axes();
  int64_t reach = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    sizes.at(i) = i + 1 < axes.size() ? narrow(axes[i].size) : 0;
    strides.at(i) = narrow(axes[i].strides[0]);
    reach = narrow(reach + axes[i].size * std::abs(strides[i]));
  }
}

struct Device::State {
  struct Block {
    cl::Buffer buffer;
    size_t bytes = 0;
  };
  struct Place {
    cl::Buffer buffer;
    cl_ulong offset = 0;
  };

  Place find(const void* address) {
    if (!address) return {};
    const std::lock_guard lock(mutex);
    const auto offset = reinterpret_cast<uintptr_t>(address) & ((uintptr_t{1} << offset_bits) - 1);
    return {blocks.at(block_number(address)).buffer, offset};
  }

  cl::Buffer new_buffer(size_t bytes, const void* contents) const {
    cl_int status = CL_SUCCESS;
    cl::Buffer buffer(context.context, CL_MEM_READ_WRITE | (contents ? CL_MEM_COPY_HOST_PTR : 0),
                      bytes, const_cast<void*>(contents), &status);
    check(status, "allocate memory");
    return buffer;
  }

  void enqueued(cl_int status, std::string_view action) {
    require_driver();
    check(status, action);
    check(++queued % longest_queue == 0 ? queue.finish() : queue.flush(), action);
  }

  void after_wait(std::function<void()> action) {
    const std::lock_guard lock(mutex);
    pending[std::this_thread::get_id()].push_back(std::move(action));
  }

  Context& context;
  std::string flags;
  std::filesystem::path cache;
  size_t memory_limit, largest_block;
  cl::CommandQueue queue;
  std::atomic<size_t> queued = 0;

  std::mutex mutex;
  std::vector<Block> blocks;
  std::vector<size_t> free_numbers;
  size_t bytes_in_use = 0;
  // By thread, so that each run gets its own futures and its own errors.
  std::map<std::thread::id, std::vector<std::function<void()>>> pending;
};

Device::Device(const Attributes& options) {
  require_driver();
  Context& context = Context::open(options);
  const int64_t megabytes = options.integer("memory_megabytes");
  require(megabytes >= 0 && megabytes < int64_t{1} << 40, "memory_megabytes is ", megabytes);
  cl_int status = CL_SUCCESS;
  const cl::CommandQueue queue(context.context, context.device, CL_QUEUE_PROFILING_ENABLE, &status);
  check(status, "create a queue");
  state_.reset(new State{context,
                         cat("-DGROUP=", context.group_size, " -DMAX_RANK=", max_rank, ' ',
                             options.text("build_flags")),
                         cache_folder(options),
                         megabytes > 0 ? static_cast<size_t>(megabytes) << 20
                                       : context.device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
                         context.device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(), queue});
  log(GRAFT_LOG_INFO, "opencl: running on ", context.name);
}

Device::~Device() {
  if (!has_lost_driver) state_->queue.finish();
}

int64_t Device::group_size() const { return static_cast<int64_t>(state_->context.group_size); }

// OpenCL cannot pass a pointer into a buffer, so `T* x` becomes the buffer and an offset.
Routine& Device::build(const std::string& parameters, const std::string& body) const {
  std::vector<std::string> declared;
  std::string pointers;
  std::istringstream list(parameters);
  for (std::string parameter; std::getline(list >> std::ws, parameter, ',');) {
    const size_t star = parameter.find("* ");
    if (star == std::string::npos) {
      declared.push_back(parameter);
      continue;
    }
    const std::string type = "global " + parameter.substr(0, star + 1);
    const std::string name = parameter.substr(star + 2);
    declared.push_back(cat("global char* ", name, "_buffer, ulong ", name, "_offset"));
    pointers += cat(type, ' ', name, " = (", type, ")(", name, "_buffer + ", name, "_offset);\n");
  }
  const std::string source =
      cat(prelude, "kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void run(",
          join(declared), ") {\n", pointers, "const int item = get_global_id(0);\n", body, "\n}\n");
  return state_->context.build(source, state_->flags, state_->cache);
}

void* Device::allocate(size_t bytes, const void* contents) {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  require(bytes <= state.largest_block && state.bytes_in_use + bytes <= state.memory_limit,
          "the device's memory is exhausted: ", bytes, " more bytes are needed, ",
          state.bytes_in_use, " of ", state.memory_limit, " are in use, and a block has at most ",
          state.largest_block, ". Use smaller inputs, or another pipeline.");
  const cl::Buffer buffer = bytes > 0 ? state.new_buffer(bytes, contents) : cl::Buffer();
  if (state.free_numbers.empty()) {
    state.free_numbers.push_back(state.blocks.size());
    state.blocks.emplace_back();
  }
  const size_t number = state.free_numbers.back();
  state.free_numbers.pop_back();
  state.blocks[number] = {buffer, bytes};
  state.bytes_in_use += bytes;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing reads at it.
  return reinterpret_cast<void*>(device_bit | number << offset_bits);
}

void Device::release(void* address) {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  state.bytes_in_use -= std::exchange(state.blocks[block_number(address)], {}).bytes;
  state.free_numbers.push_back(block_number(address));
}

void Device::launch(Routine& routine, int64_t items, const std::vector<Argument>& arguments) {
  if (items == 0) return;
  const std::lock_guard lock(routine.mutex);
  cl_uint index = 0;
  const auto pass = [&](size_t size, const void* value) {
    check(routine.kernel.setArg(index++, size, value), "pass an argument");
  };
  for (const Argument& argument : arguments) {
    if (argument.size_ > 0) {
      pass(argument.size_, argument.bytes_.data());
    } else {
      const auto [buffer, offset] = state_->find(argument.address_);
      pass(sizeof(cl_mem), static_cast<const void*>(&buffer()));
      pass(sizeof(offset), &offset);
    }
  }
  const size_t group = state_->context.group_size;
  const size_t rounded = (narrow(items) + group - 1) / group * group;
  state_->enqueued(state_->queue.enqueueNDRangeKernel(routine.kernel, {}, rounded, group),
                   "launch a kernel");
}

void Device::copy(void* to, const void* from, size_t bytes, GraftCopyKind kind) {
  State& state = *state_;
  // A staging buffer takes the host's bytes at once, where a blocking write would wait its turn.
  const State::Place source =
      kind == GRAFT_COPY_TO_DEVICE ? State::Place{state.new_buffer(bytes, from)} : state.find(from);
  if (kind == GRAFT_COPY_TO_HOST)
    return state.enqueued(
        state.queue.enqueueReadBuffer(source.buffer, CL_FALSE, source.offset, bytes, to), "read");
  const State::Place target = state.find(to);
  state.enqueued(state.queue.enqueueCopyBuffer(source.buffer, target.buffer, source.offset,
                                               target.offset, bytes),
                 "copy");
}

void Device::clear(const void* address, size_t bytes) {
  const auto [buffer, offset] = state_->find(address);
  state_->enqueued(state_->queue.enqueueFillBuffer(buffer, cl_uchar{0}, offset, bytes), "clear");
}

void Device::multiply(int64_t m, int64_t n, int64_t k, float alpha, Matrix a, Matrix b, Matrix c) {
  if (c.column_step != 1)
    return multiply(n, m, k, alpha, b.transposed(), a.transposed(), c.transposed());
  struct Stored {
    cl::Buffer buffer;
    size_t offset, leading;
    CLBlastTranspose order;
  };
  const auto stored = [&](Matrix matrix, int64_t rows, int64_t columns) {
    const auto [buffer, offset] = state_->find(matrix.data);
    const bool by_rows = matrix.column_step == 1;
    const int64_t leading =
        by_rows ? std::max(matrix.row_step, columns) : std::max(matrix.column_step, rows);
    const auto first = static_cast<int64_t>(offset / sizeof(float));
    narrow(first + leading * (by_rows ? rows : columns));  // CLBlast counts in 32 bits too.
    return Stored{buffer, offset / sizeof(float), static_cast<size_t>(leading),
                  by_rows ? CLBlastTransposeNo : CLBlastTransposeYes};
  };
  const Stored left = stored(a, m, k);
  const Stored right = stored(b, k, n);
  const Stored result = stored(c, m, n);
  state_->enqueued(
      CLBlastSgemm(CLBlastLayoutRowMajor, left.order, right.order, m, n, k, alpha, left.buffer(),
                   left.offset, left.leading, right.buffer(), right.offset, right.leading, 0,
                   result.buffer(), result.offset, result.leading, &state_->queue(), nullptr),
      "run CLBlast's matrix product");
}

// The device has a clock of its own, which meets the host's at the moment of enqueuing.
void Device::record_time(int64_t* nanoseconds) {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  cl::Event marker;
  state_->enqueued(state_->queue.enqueueMarkerWithWaitList(nullptr, &marker), "mark a time");
  state_->after_wait([=] {
    const cl_ulong delay = marker.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                           marker.getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>();
    *nanoseconds = now.count() + static_cast<int64_t>(delay);
  });
}

void Device::read_later(const void* address, size_t bytes,
                        std::function<void(const std::byte*)> use) {
  const auto landed = std::make_shared<std::vector<std::byte>>(bytes);
  state_->after_wait([landed, use = std::move(use)] { use(landed->data()); });
  copy(landed->data(), address, bytes, GRAFT_COPY_TO_HOST);
}

void Device::wait() {
  require_driver();
  State& state = *state_;
  const cl_int status = state.queue.finish();
  state.queued = 0;
  std::unique_lock lock(state.mutex);
  const auto own = state.pending.extract(std::this_thread::get_id());
  lock.unlock();
  check(status, "finish its work");
  if (own)
    for (const auto& action : own.mapped()) action();
}

}  // namespace graft::opencl
