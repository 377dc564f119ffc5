// Loop, Scan and While. An iteration allocates nothing: carried values live in the node's outputs.
#include <limits>
#include <numeric>

#include "common/loop_ports.h"
#include "common/truth.h"
#include "kernels.h"

namespace graft::control {
namespace {

// An output that holds one row for each iteration.
class Stack {
 public:
  explicit Stack(Value output)
      : output_(output.index()), empty_shape_(empty_stack_shape(output.type())) {}

  void clear(const Call& call) const { call.allocate_output(output_, empty_shape_); }

  void start(Tensor item) {
    shape_ = {0};
    shape_.append(item.dims());
  }

  // Makes the output `rows` long, and copies `item` into one of them.
  void store(const Call& call, Tensor item, int64_t row, int64_t rows) {
    const Ints dims = item.dims();
    if (!std::equal(dims.begin(), dims.end(), shape_.begin() + 1, shape_.end())) {
      fail("output ", output_, " stacks values of shapes ", shape_.slice(1), " and ", dims,
           "; all iterations must agree");
    }
    if (shape_[0] != rows) {
      const bool keep = std::exchange(shape_[0], rows) > 0;
      call.allocate_output(output_, shape_, keep);
    }
    const size_t bytes = item.byte_size();
    std::copy_n(item.data(), bytes, call.output(output_).data() + row * bytes);
  }

 private:
  size_t output_;
  Sizes empty_shape_;
  Sizes shape_;
};

// What the loops share: calling the body again and again.
class Iterations {
 public:
  Iterations(Node node, const LoopPorts& ports)
      : ports_(ports),
        arguments_(std::max(node.input_count(), ports.header)),
        into_(ports.first_result + node.output_count(), -1),
        results_(into_.size()) {
    std::iota(into_.data() + ports.first_result, into_.data() + first_stacked(), 0);
    for (size_t i = ports.carried; i < node.output_count(); ++i)
      stacks_.emplace_back(node.output(i));
  }

  const LoopPorts& ports() const { return ports_; }
  size_t stack_count() const { return stacks_.size(); }
  const GraftTensor* const* arguments() const { return arguments_.data(); }
  Tensor result(size_t index) const { return Tensor(results_[index]); }

  // The first iteration reads the inputs where they lie.
  void start(const Call& call) {
    for (size_t i = 0; i < arguments_.size(); ++i) arguments_[i] = call.input(i).raw();
    done_ = 0;
  }
  void bind(size_t argument, const GraftTensor& tensor) { arguments_[argument] = &tensor; }

  void step(const Call& call) {
    call.run_subgraph(ports_.body, arguments_.data(), into_.data(), results_.data());
    for (size_t i = 0; i < ports_.carried; ++i)
      arguments_[ports_.header + i] = call.output(i).raw();
    if (done_++ > 0) return;
    for (size_t i = 0; i < stacks_.size(); ++i) stacks_[i].start(result(first_stacked() + i));
  }

  void store(const Call& call, size_t stack, int64_t row, int64_t rows) {
    stacks_[stack].store(call, result(first_stacked() + stack), row, rows);
  }

  // After no iteration at all, nothing has filled the outputs yet.
  void finish(const Call& call) const {
    if (done_ > 0) return;
    for (size_t i = 0; i < ports_.carried; ++i) {
      const Tensor initial = call.input(ports_.header + i);
      call.allocate_output(i, initial.shape());
      call.copy_to_output(i, initial);
    }
    for (const Stack& stack : stacks_) stack.clear(call);
  }

 private:
  size_t first_stacked() const { return ports_.first_result + ports_.carried; }

  LoopPorts ports_;
  std::vector<const GraftTensor*> arguments_;
  std::vector<int32_t> into_;
  std::vector<const GraftTensor*> results_;
  std::vector<Stack> stacks_;
  int64_t done_ = 0;
};

class Loop {
 public:
  explicit Loop(Node node) : body_(node, LoopPorts::of_loop(node)) {}

  // As in ONNX Runtime, the body's condition ends the loop even if the node has no condition input.
  void operator()(const Call& call) {
    const int64_t trips =
        call.input(0) ? call.input(0).item<int64_t>() : std::numeric_limits<int64_t>::max();
    bool proceed = !call.input(1) || call.input(1).item<bool>();
    int64_t trip = 0;
    const GraftTensor trip_tensor = describe_tensor(DType::i64, {}, &trip);
    const GraftTensor proceed_tensor = describe_tensor(DType::boolean, {}, &proceed);

    body_.start(call);
    body_.bind(0, trip_tensor);
    body_.bind(1, proceed_tensor);
    for (; proceed && trip < trips; ++trip) {
      body_.step(call);
      for (size_t i = 0; i < body_.stack_count(); ++i) body_.store(call, i, trip, trip + 1);
      proceed = body_.result(0).item<bool>();
    }
    body_.finish(call);
  }

 private:
  Iterations body_;
};

class While {
 public:
  explicit While(Node node) : body_(node, LoopPorts::of_while(node)) {}

  void operator()(const Call& call) {
    for (body_.start(call); proceeds(call);) body_.step(call);
    body_.finish(call);
  }

 private:
  bool proceeds(const Call& call) const {
    const int32_t nowhere = -1;
    const GraftTensor* condition = nullptr;
    call.run_subgraph(0, body_.arguments(), &nowhere, &condition);
    return truth_of(Tensor(condition));
  }

  Iterations body_;
};

// Which way a Scan walks each of its sliced inputs, or each of its stacked outputs.
class Directions {
 public:
  explicit Directions(Ints backwards) : backwards_(backwards.begin(), backwards.end()) {}

  int64_t row(size_t port, int64_t trip, int64_t length) const {
    return port < backwards_.size() && backwards_[port] != 0 ? length - 1 - trip : trip;
  }

 private:
  std::vector<int64_t> backwards_;
};

class Scan {
 public:
  explicit Scan(Node node)
      : body_(node, LoopPorts::of_scan(node)),
        reads_(node.ints("scan_input_directions")),
        writes_(node.ints("scan_output_directions")),
        slices_(body_.ports().sliced) {}

  void operator()(const Call& call) {
    const size_t first = body_.ports().first_sliced();
    const int64_t length = call.input(first).dim(0);
    body_.start(call);
    for (size_t i = 0; i < slices_.size(); ++i) {
      const Tensor input = call.input(first + i);
      require(input.dim(0) == length, "the scanned inputs have lengths ", length, " and ",
              input.dim(0));
      slices_[i] = describe_tensor(input.dtype(), input.shape().slice(1), nullptr);
      body_.bind(first + i, slices_[i]);
    }

    for (int64_t trip = 0; trip < length; ++trip) {
      for (size_t i = 0; i < slices_.size(); ++i) {
        const size_t bytes = Tensor(&slices_[i]).byte_size();
        slices_[i].data = call.input(first + i).data() + reads_.row(i, trip, length) * bytes;
      }
      body_.step(call);
      for (size_t i = 0; i < body_.stack_count(); ++i)
        body_.store(call, i, writes_.row(i, trip, length), length);
    }
    body_.finish(call);
  }

 private:
  Iterations body_;
  Directions reads_;
  Directions writes_;
  std::vector<GraftTensor> slices_;
};

}  // namespace

Kernel compile_loop(Node node) { return with_subgraphs(Loop(node)); }
Kernel compile_scan(Node node) { return with_subgraphs(Scan(node)); }
Kernel compile_while(Node node) { return with_subgraphs(While(node)); }

Kernel compile_frame(Node /*node*/) {
  fail("a loop cannot run in this form. Add \"structure-loops\" to \"passes\".");
}

}  // namespace graft::control
