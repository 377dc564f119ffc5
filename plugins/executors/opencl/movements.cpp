// Kernels that move elements by their size alone; where nothing need move, views.
#include <numeric>

#include "common/axes.h"
#include "common/strided.h"
#include "group.h"

namespace graft::opencl {
namespace {

// Floats move as integers, so that they share programs and keep their bits.
const char* moved_type(Value value) {
  return type_name(value.dtype() == DType::f32 ? DType::i32 : value.dtype());
}

// Copies boxes of one operand's elements, in the order of their target.
class Copier {
 public:
  struct Box {
    Box(const Sizes& shape, const Strided& from, const Strided& to)
        : count(product(shape)),
          from_offset(from.offset),
          to_offset(to.offset),
          from(shape, from.strides),
          to(shape, to.strides) {}
    // Into the whole of an output.
    Box(const Sizes& shape, const Strided& from) : Box(shape, from, {strides_of(shape)}) {}

    bool is_dense() const { return count <= 1 || (from.sizes[0] == 0 && from.strides[0] == 1); }

    int64_t count, from_offset, to_offset;
    Walk from, to;
  };

  Copier(const Group& group, size_t input)
      : x(group.input(input)),
        device_(group.device),
        size_(size_of(group.first().output().dtype())),
        routine_(device_.build(
            cat("int count, const ", moved_type(group.first().output()), "* x, Walk from, ",
                moved_type(group.first().output()), "* y, Walk to"),
            "if (item < count) y[locate(to, item)] = x[locate(from, item)];")) {}

  void copy(const Call& call, const Box& box, size_t output) const {
    device_.launch(routine_, box.count,
                   {box.count, x.data(call) + box.from_offset * size_, box.from,
                    call.output(output).data() + box.to_offset * size_, box.to});
  }

  // Output i is box i.
  void prepare(const Preparation& op, const std::vector<Box>& boxes) const {
    const auto input = x.input();
    if (input && std::ranges::all_of(boxes, &Box::is_dense)) {
      for (size_t i = 0; i < boxes.size(); ++i)
        op.view(i, *input, boxes[i].count > 0 ? boxes[i].from_offset * size_ : 0);
      return;
    }
    op.run([this, boxes](const Call& call) {
      for (size_t i = 0; i < boxes.size(); ++i) copy(call, boxes[i], i);
    });
  }

  Operand x;

 private:
  Device& device_;
  size_t size_;
  Routine& routine_;
};

// `source(op, input's shape)` says where in input 0 the output lies.
Kernel box_kernel(const Group& group,
                  std::function<Strided(const Preparation&, const Sizes&)> source) {
  return {[copier = Copier(group, 0), source = std::move(source)](const Preparation& op) {
    copier.prepare(op, {{op.output().shape(), source(op, copier.x.shape(op))}});
  }};
}

Kernel compile_view(const Group& group) {
  if (!group.first().input(0).constant()) return {[](const Preparation& op) { op.view(0, 0); }};
  return box_kernel(group, [](const Preparation& op, const Sizes&) {
    return Strided{strides_of(op.output().shape())};
  });
}

Kernel compile_slice(const Group& group) {
  return box_kernel(group, [](const Preparation& op, const Sizes& shape) {
    const SliceWindow window = slice_window(op);
    Strided from{strides_of(shape)};
    for (size_t i = 0; i < shape.size(); ++i) {
      from.offset += window.first[i].value() * from.strides[i];
      if (op.output().dims()[i] > 1) from.strides[i] *= window.steps[i];
    }
    return from;
  });
}

Kernel compile_expand(const Group& group) {
  return box_kernel(group, [](const Preparation& op, const Sizes& shape) {
    return Strided{broadcast_strides(shape, op.output().rank())};
  });
}

// A square goes through local memory, so that both the reads and the writes are dense.
constexpr const char* turn_body = R"(
#define SIDE 16
local T square[SIDE][SIDE + 1];
const int across = (columns + SIDE - 1) / SIDE, down = (rows + SIDE - 1) / SIDE;
const int group = get_group_id(0), which = group / across / down;
const int top = group / across % down * SIDE, start = group % across * SIDE;
x += locate(from, which);
y += locate(to, which);
for (int cell = get_local_id(0); cell < SIDE * SIDE; cell += GROUP) {
  const int i = cell / SIDE, j = cell % SIDE;
  if (top + i < rows && start + j < columns) square[i][j] = x[(top + i) * x_step + start + j];
}
barrier(CLK_LOCAL_MEM_FENCE);
for (int cell = get_local_id(0); cell < SIDE * SIDE; cell += GROUP) {
  const int i = cell % SIDE, j = cell / SIDE;
  if (top + i < rows && start + j < columns) y[(start + j) * y_step + top + i] = square[i][j];
}
)";

Kernel compile_transpose(const Group& group) {
  const size_t rank = group.first().output().type().rank();
  const Sizes perm = transpose_permutation(group.first().ints("perm"), rank);
  const size_t old_last = std::ranges::max_element(perm) - perm.begin();
  if (old_last + 1 >= rank)
    return box_kernel(group, [perm](const Preparation&, const Sizes& shape) {
      return Strided{permute(strides_of(shape), perm)};
    });

  const char* type = moved_type(group.first().output());
  Routine& routine =
      group.device.build(cat("int rows, int columns, const ", type, "* x, Walk from, int x_step, ",
                             type, "* y, Walk to, int y_step"),
                         cat("typedef ", type, " T;", turn_body));
  return {[=, &routine, &device = group.device, x = group.input(0)](const Preparation& op) {
    constexpr int64_t side = 16;
    narrow(op.output().count());
    Sizes others = op.output().shape();
    const Sizes reads = permute(strides_of(x.shape(op)), perm);
    const Sizes writes = strides_of(others);
    if (const auto input = x.input(); input && Copier::Box(others, {reads}).is_dense())
      return op.view(0, *input);
    const int64_t rows = std::exchange(others.back(), 1);
    const int64_t columns = std::exchange(others[old_last], 1);
    const int64_t squares =
        product(others) * ((rows + side - 1) / side) * ((columns + side - 1) / side);
    op.run([=, &routine, &device, &x, from = Walk(others, reads),
            to = Walk(others, writes)](const Call& call) {
      device.launch(routine, squares * device.group_size(),
                    {rows, columns, x.data(call), from, reads.back(), call.output().data(), to,
                     writes[old_last]});
    });
  }};
}

// Where the parts of a Concat or a Split lie in the whole, one after another.
class Parts {
 public:
  Parts(const Sizes& whole, int64_t axis)
      : next_{strides_of(whole)}, axis_(normalize_axis(axis, whole.size())) {}

  Strided take(const Sizes& part) {
    return std::exchange(next_, {next_.strides, next_.offset + part[axis_] * next_.strides[axis_]});
  }

 private:
  Strided next_;
  size_t axis_;
};

Kernel compile_concat(const Group& group) {
  std::vector<Copier> copiers;
  copiers.reserve(group.first().input_count());
  for (size_t i = 0; i < group.first().input_count(); ++i) copiers.emplace_back(group, i);
  return {[copiers, axis = group.first().integer("axis")](const Preparation& op) {
    Parts parts(op.output().shape(), axis);
    std::vector<Copier::Box> boxes;
    for (const Copier& copier : copiers) {
      const Sizes shape = copier.x.shape(op);
      boxes.emplace_back(shape, Strided{strides_of(shape)}, parts.take(shape));
    }
    op.run([&copiers, boxes](const Call& call) {
      for (size_t i = 0; i < boxes.size(); ++i) copiers[i].copy(call, boxes[i], 0);
    });
  }};
}

Kernel compile_split(const Group& group) {
  return {[copier = Copier(group, 0), axis = group.first().integer("axis")](const Preparation& op) {
    Parts parts(copier.x.shape(op), axis);
    std::vector<Copier::Box> boxes;
    boxes.reserve(op.output_count());
    for (size_t i = 0; i < op.output_count(); ++i)
      boxes.emplace_back(op.output(i).shape(), parts.take(op.output(i).shape()));
    copier.prepare(op, boxes);
  }};
}

// Of several bad indices, the first to be met is kept.
constexpr const char* gather_body = R"(
if (item >= count) return;
const int position = item / inner % picks;
const long index = indices[position];
if (index < -length || index >= length) {
  y[item] = 0;
  if (atomic_xchg((global int*)fault, 1) == 0) fault[1] = index;
} else {
  const int slice = index < 0 ? index + length : index;
  y[item] = x[(item / inner / picks * length + slice) * inner + item % inner];
}
)";

// The host learns of a bad index when it next waits, which is before it sees any result.
Kernel compile_gather(const Group& group) {
  const Node node = group.first();
  const char* type = moved_type(node.output());
  Routine& routine = group.device.build(
      cat("int count, int length, int picks, int inner, const ", type, "* x, const ",
          type_name(node.input(1).dtype()), "* indices, ", type, "* y, long* fault"),
      gather_body);
  return {[&routine, &device = group.device, x = group.input(0), indices = group.input(1),
           axis = node.integer("axis"), name = std::string(node.name())](const Preparation& op) {
    using Fault = std::array<int64_t, 2>;  // Whether there is one, and the index.
    const Sizes shape = x.shape(op);
    narrow(product(shape));
    const size_t middle = normalize_axis(axis, shape.size());
    const int64_t length = shape[middle];
    op.need_scratch(sizeof(Fault));
    op.run([&, length, inner = product(shape.slice(middle + 1)),
            picks = product(indices.shape(op))](const Call& call) {
      const int64_t count = call.output().count();
      device.clear(call.scratch(), sizeof(Fault));
      device.launch(routine, count,
                    {count, length, picks, inner, x.data(call), indices.data(call),
                     call.output().data(), call.scratch()});
      device.read_later(call.scratch(), sizeof(Fault), [&name, length](const std::byte* bytes) {
        Fault fault{};
        std::memcpy(fault.data(), bytes, sizeof(Fault));
        require(fault[0] == 0, "in Gather \"", name, "\", index ", fault[1],
                " is outside an axis of size ", length);
      });
    });
  }};
}

// Each work-group takes one stretch of the input. `counts` gets the number that each one finds.
constexpr const char* count_body = R"(
local int total;
const int own = get_local_id(0), first = get_group_id(0) * stretch;
if (own == 0) total = 0;
barrier(CLK_LOCAL_MEM_FENCE);
int found = 0;
for (int i = first + own; i < min(first + stretch, count); i += GROUP) found += x[i] != 0;
atomic_add(&total, found);
barrier(CLK_LOCAL_MEM_FENCE);
if (own == 0) counts[get_group_id(0)] = total;
)";

constexpr const char* list_body = R"(
local int sums[GROUP];
const int own = get_local_id(0), first = get_group_id(0) * stretch;
int total = 0, next = 0;
for (int group = 0; group < get_num_groups(0); ++group) {
  if (group == get_group_id(0)) next = total;
  total += counts[group];
}
for (int done = 0; done < stretch; done += GROUP) {
  int i = first + done + own;
  const int is_set = i < count && x[i] != 0;
  sums[own] = is_set;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int gap = 1; gap < GROUP; gap *= 2) {
    const int before = own >= gap ? sums[own - gap] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[own] += before;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int axis = rank - 1; is_set && axis >= 0; i /= shape.sizes[axis--])
    y[(long)axis * total + next + sums[own] - 1] = i % shape.sizes[axis];
  next += sums[GROUP - 1];
  barrier(CLK_LOCAL_MEM_FENCE);
}
)";

// The device fills a buffer of the bound. The shape is a future: the next wait resolves it.
Kernel compile_non_zero(const Group& group) {
  const std::string parameters = cat("int count, int stretch, const ",
                                     type_name(group.first().input(0).dtype()), "* x, int* counts");
  Routine& count_them = group.device.build(parameters, count_body);
  Routine& list_them =
      group.device.build(parameters + ", int rank, Walk shape, long* y", list_body);
  return {[&, &device = group.device, x = group.input(0)](const Preparation& op) {
    static constexpr int64_t groups = 64;
    const Sizes shape = x.shape(op);
    const int64_t count = product(shape);
    const int64_t items = groups * device.group_size();
    const int64_t stretch = (count + items - 1) / items * device.group_size();
    Walk sizes({}, {});
    std::ranges::transform(shape, sizes.sizes.begin(), narrow);
    op.need_scratch(groups * sizeof(int32_t));
    op.run([&, count, items, stretch, sizes, rank = std::ssize(shape)](const Call& call) {
      const Tensor y = call.allocate_output(0, {rank, count});
      device.launch(count_them, items, {count, stretch, x.data(call), call.scratch()});
      device.launch(list_them, items,
                    {count, stretch, x.data(call), call.scratch(), rank, sizes, y.data()});
      device.read_later(
          call.scratch(), groups * sizeof(int32_t), [call, rank](const std::byte* bytes) {
            std::array<int32_t, groups> counts{};
            std::memcpy(counts.data(), bytes, sizeof(counts));
            call.allocate_output(0, {rank, std::reduce(counts.begin(), counts.end())}, true);
          });
    });
  }};
}

}  // namespace

void add_movements(Methods& methods) {
  const auto always = [](Node) { return true; };
  for (const char* op : {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"})
    methods[op] = {always, compile_view};
  methods["Slice"] = {always, compile_slice};
  methods["Expand"] = {always, compile_expand};
  methods["Transpose"] = {always, compile_transpose};
  methods["Concat"] = {always, compile_concat};
  methods["Split"] = {always, compile_split};
  methods["Gather"] = {always, compile_gather};
  methods["NonZero"] = {always, compile_non_zero};
}

}  // namespace graft::opencl
