// An OpenCL device, as one loaded model uses it: memory, programs and an in-order queue.
#pragma once

#include <graft/executor.h>

namespace graft::opencl {

inline constexpr size_t max_rank = 8;

// Takes a row-major index of some shape to an offset; `locate` does so in a kernel. Neighbouring
// axes are merged, so a dense operand costs no division.
struct Walk {
  Walk(const Sizes& shape, const Sizes& steps);

  std::array<int32_t, max_rank> sizes{};  // Innermost first. The outermost is 0.
  std::array<int32_t, max_rank> strides{};
};

// Kernels count in 32 bits, which GPUs do much faster.
int32_t narrow(int64_t number);

// For a kernel's parameter of type `T*`, `int`, `float` or a struct of ints.
class Argument {
 public:
  Argument(const void* address) : address_(address) {}
  Argument(int64_t number) : Argument(std::array{narrow(number)}) {}
  Argument(float number) : Argument(std::array{number}) {}
  template <class Struct>
    requires std::is_class_v<Struct> && std::is_trivially_copyable_v<Struct>
  Argument(const Struct& value) : size_(sizeof(Struct)) {
    static_assert(sizeof(Struct) <= sizeof(bytes_));
    std::memcpy(bytes_.data(), &value, size_);
  }

 private:
  friend class Device;

  const void* address_ = nullptr;
  size_t size_ = 0;  // 0 for an address.
  std::array<std::byte, 80> bytes_{};
};

// Element (i, j) is at data[i * row_step + j * column_step].
struct Matrix {
  Matrix transposed() const { return {data, column_step, row_step}; }

  const float* data;
  int64_t row_step, column_step;
};

struct Context;
struct Routine;  // A built kernel. It lives as long as the process.

// Any number of runs may use it at once.
class Device {
 public:
  explicit Device(const Attributes& options);
  ~Device();

  // Every kernel runs in work-groups of this size, a power of 2 that it knows as GROUP.
  int64_t group_size() const;
  // `parameters` is as in C, with no address spaces.
  Routine& build(const std::string& parameters, const std::string& body) const;

  // An address is a block's number and an offset, so the host can add to it as to any pointer.
  void* allocate(size_t bytes, const void* contents = nullptr);
  void release(void* address);

  // These only enqueue. `items` is rounded up to whole work-groups.
  void launch(Routine& routine, int64_t items, const std::vector<Argument>& arguments);
  void copy(void* to, const void* from, size_t bytes, GraftCopyKind kind);
  void clear(const void* address, size_t bytes);
  // c[m, n] = alpha * a[m, k] @ b[k, n], by CLBlast. Each matrix has one step of 1.
  void multiply(int64_t m, int64_t n, int64_t k, float alpha, Matrix a, Matrix b, Matrix c);
  void record_time(int64_t* nanoseconds);
  // This thread's next `wait` hands these bytes to `use`, and passes on its error.
  void read_later(const void* address, size_t bytes, std::function<void(const std::byte*)> use);

  void wait();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace graft::opencl
