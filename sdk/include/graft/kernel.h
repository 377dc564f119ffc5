// Kernels, in three stages: compiled once for a node, prepared for each set of shapes, then run.
#pragma once

#include <graft/tensor.h>

#include <functional>
#include <utility>

namespace graft {

// A node's operands. An omitted optional one is false, also past the last.
class Operands {
 public:
  explicit Operands(const GraftCall* raw) : raw_(raw) {}

  size_t input_count() const { return raw_->input_count; }
  size_t output_count() const { return raw_->output_count; }
  Tensor input(size_t index) const {
    return Tensor(index < input_count() ? raw_->inputs[index] : nullptr);
  }
  Tensor output(size_t index = 0) const {
    return Tensor(index < output_count() ? raw_->outputs[index] : nullptr);
  }
  size_t threads() const { return raw_->threads; }

 protected:
  const GraftCall* raw() const { return raw_; }

 private:
  const GraftCall* raw_;
};

// One run of a kernel. Outputs are allocated but not cleared, unless the op is bounded or computed.
// A kernel whose outputs are all empty is not run.
class Call : public Operands {
 public:
  using Operands::Operands;

  template <class T = std::byte>
  T* scratch() const {
    return static_cast<T*>(raw()->scratch);
  }

  // Calls `task(begin, end, worker)` on parts of [0, count). It must not throw; worker < threads().
  template <class Task>
  void parallel_for(int64_t count, const Task& task) const {
    if (count <= 1 || threads() == 1) return task(int64_t{0}, count, size_t{0});
    const auto run = [](void* self, int64_t begin, int64_t end, size_t worker) {
      (*static_cast<const Task*>(self))(begin, end, worker);
    };
    detail::host->parallel_for(raw(), count, run, const_cast<Task*>(&task));
  }

  // For a bounded or computed op. With `keep`, the output's first bytes stay as they were.
  Tensor allocate_output(size_t index, const Sizes& shape, bool keep = false) const {
    const GraftShape raw_shape = detail::to_abi(shape);
    detail::check(detail::host->allocate_output(raw(), index, &raw_shape, keep));
    return output(index);
  }

  // For a kernel that hands on values which may be on a device. Both lie in the same memory.
  void copy_to_output(size_t index, Tensor from) const {
    detail::check(detail::host->copy_to_output(raw(), index, from.raw()));
  }

  // For what the elements of strings and sequences point to; lasts until the model's run ends.
  void* allocate_for_run(size_t bytes) const {
    void* memory = nullptr;
    detail::check(detail::host->allocate_for_run(raw(), bytes, &memory));
    return memory;
  }

  // Result i lands in this node's output into[i], which may also be an argument; where that is -1,
  // it is valid until the next call. Each list has one entry an argument or a result.
  void run_subgraph(size_t index, const GraftTensor* const* arguments, const int32_t* into,
                    const GraftTensor** results) const {
    detail::check(detail::host->run_subgraph(raw(), index, arguments, into, results));
  }
};

// Readies a kernel for one set of shapes. Only the value inputs have their contents here, and
// the tensors must not be kept.
class Preparation : public Operands {
 public:
  Preparation(const GraftCall* call, GraftPrepared* prepared)
      : Operands(call), prepared_(prepared) {}

  // `body(const Call&)` is the work. It may refer to what the kernel's function captured, and may
  // change its own captures, because only one run uses it at a time.
  template <class Body>
  void run(Body body) const {
    if (prepared_->destroy) prepared_->destroy(prepared_->self);
    prepared_->destroy = nullptr;
    prepared_->self = new Body(std::move(body));
    prepared_->destroy = [](void* self) { delete static_cast<Body*>(self); };
    prepared_->run = [](void* self, const GraftCall* call) {
      return detail::guard([&] { (*static_cast<Body*>(self))(Call(call)); });
    };
  }

  void need_scratch(size_t bytes) const { prepared_->scratch_bytes = bytes; }

  // The output is the input's memory from `offset` bytes on, so there is nothing to compute.
  void view(size_t output, size_t input, size_t offset = 0) const {
    alias(output, {GRAFT_ALIAS_VIEW, input, offset});
  }
  // The kernel also works when the output has the input's address.
  void may_overwrite(size_t output, size_t input) const {
    alias(output, {GRAFT_ALIAS_OVERWRITE, input, 0});
  }
  // The output starts with the input's bytes; the kernel skips them when the addresses are equal.
  void may_extend(size_t output, size_t input) const {
    alias(output, {GRAFT_ALIAS_EXTEND, input, 0});
  }

 private:
  void alias(size_t output, GraftAlias alias) const {
    require(output < output_count() && input(alias.input), "an alias names a missing operand");
    prepared_->aliases[output] = alias;
  }

  GraftPrepared* prepared_;
};

// Concurrent runs share a kernel, so its function must not change what it captures. It keeps no
// graph handle, and no constant's address.
struct Kernel {
  std::function<void(const Preparation&)> prepare;
  std::vector<size_t> value_inputs;   // Those whose contents `prepare` reads, besides the op's.
  std::vector<size_t> packed_inputs;  // Constants that it has copied; their data will be null.
  bool runs_subgraphs = false;

  // A kernel with nothing to prepare.
  template <class Body>
  static Kernel of(Body body) {
    return {[body = std::move(body)](const Preparation& preparation) {
      preparation.run([&body](const Call& call) { body(call); });
    }};
  }
};

}  // namespace graft
