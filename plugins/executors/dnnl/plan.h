// The primitives that a kernel runs for one set of shapes, and the memory that they work on.
#pragma once

#include <graft/kernel.h>

#include <map>
#include <memory>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>

namespace graft::onednn {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

const dnnl::engine& cpu();

// All tensors here are float32.
Desc describe(const Sizes& shape, std::string_view layout = {});
Desc describe_strided(const Sizes& shape, const Sizes& strides);
// Of the same shape, for a primitive to lay out as it likes.
Desc any_layout(const Desc& desc);
Sizes shape_of(const Desc& desc);
std::string_view layout_of(const Desc& desc);

// With the scratchpad in the caller's hands, concurrent runs may share a cached primitive.
dnnl::primitive_attr attributes_with(const dnnl::post_ops& post_ops = {});

// False if oneDNN has no implementation.
template <class Operation>
dnnl::primitive_desc implement(const Operation& operation, const dnnl::post_ops& post_ops = {}) {
  const dnnl::primitive_attr attributes = attributes_with(post_ops);
  return {&operation.data, &attributes, cpu(), nullptr, true};
}

// While it lives, oneDNN plans for this many threads and uses them. The setting is the calling
// thread's own.
class ThreadLimit {
 public:
  explicit ThreadLimit(size_t threads);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int before_;
};

// A tensor whose address is known once the kernel runs.
struct Buffer {
  Desc desc;
  std::function<void*(const Call&)> address;
  std::optional<size_t> input;  // The call's input that it is, if any.

  static Buffer holding(const dnnl::memory& memory);
  Buffer seen_as(const Desc& other) const { return {other, address, input}; }
  bool is_empty() const { return product(shape_of(desc)) == 0; }
};

// A constant. It is converted once for each layout that a primitive asks for, which is nearly
// always one; the plain copy goes with the first conversion.
class Weights {
 public:
  Weights(Tensor constant, const Desc& desc);

  const Desc& desc() const { return desc_; }
  Buffer in_layout(const Desc& wanted);

 private:
  Desc desc_;
  std::mutex mutex_;
  dnnl::memory source_;
  std::vector<dnnl::memory> converted_;
};

class Plan {
 public:
  explicit Plan(const Preparation& preparation) : preparation_(preparation) {}

  const Preparation& preparation() const { return preparation_; }
  Buffer output(std::string_view layout) const;
  Buffer temporary(const Desc& desc);

  // The keys are DNNL_ARG_*.
  void add(const dnnl::primitive_desc_base& primitive, std::map<int, Buffer> arguments);
  void reorder(const Buffer& from, const Buffer& to);
  // `from` itself if it is so already.
  Buffer reordered(const Buffer& from, const Desc& desc);
  // Both lie alike. It is free when the host grants the output the input's memory.
  void move_to_output(const Buffer& from, const Buffer& output);
  void fill(const Buffer& buffer, float value);

  // Hands the steps to the host.
  void commit() &&;

 private:
  using Step = std::function<void(const Call&, const dnnl::stream&)>;

  const Preparation& preparation_;
  std::vector<Step> steps_;
  size_t scratch_bytes_ = 0;
};

// `build(Plan&)` is called for each set of shapes that leaves something to compute.
Kernel planned_kernel(std::function<void(Plan&)> build);

}  // namespace graft::onednn
