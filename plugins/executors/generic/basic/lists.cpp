// TensorFlow's lists, whose items may be unset.
#include "basic/items.h"
#include "common/axes.h"
#include "common/strided.h"

namespace graft::generic::basic {
namespace {

// An item that was never set is an empty tensor at this address.
constexpr std::byte unset_mark{};

GraftTensor unset_item(Tensor list) {
  return describe_tensor(inner_of(list.dtype()), {0}, &unset_mark);
}
bool is_set(const GraftTensor& item) { return item.data != &unset_mark; }

GraftTensor& item_at(Tensor list, int64_t index) {
  require(index >= 0 && index < list.count(), "index ", index, " is outside a list of ",
          list.count(), " items");
  return items_of(list)[index];
}

// Calls `store(i, item)` for each slice of `x` along its first axis.
template <class Store>
void unstack(const Call& call, Tensor x, const Store& store) {
  GraftTensor item = describe_tensor(x.dtype(), x.shape().slice(1), lasting(call, *x.raw()).data);
  for (int64_t i = 0; i < x.dim(0); ++i) {
    store(i, item);
    item.data = Tensor(&item).data() + Tensor(&item).byte_size();
  }
}

// An optional input that says what it knows of the items' shape.
class ElementShape {
 public:
  explicit ElementShape(Tensor input) {
    if (input && input.rank() > 0) sizes_ = listed_integers(input);
  }

  std::optional<Sizes> if_known() const {
    const auto is_unknown = [](int64_t size) { return size < 0; };
    return sizes_ && std::none_of(sizes_->begin(), sizes_->end(), is_unknown) ? sizes_
                                                                              : std::nullopt;
  }

  // With zero for what is unknown.
  Sizes of_no_items() const {
    Sizes sizes = sizes_.value_or(Sizes());
    for (int64_t& size : sizes) size = std::max<int64_t>(size, 0);
    return sizes;
  }

  // The shape in which `item` of `list` is read. If unset, it may borrow that of another item.
  Sizes of(const GraftTensor& item, Tensor list) const {
    if (is_set(item)) return checked(Tensor(&item).shape());
    if (const auto known = if_known()) return *known;
    const Items items = items_of(list);
    const auto other = std::find_if(items.begin(), items.end(), is_set);
    require(other != items.end(), "an item that was never set is read, and its shape is unknown");
    return checked(Tensor(&*other).shape());
  }

 private:
  Sizes checked(const Sizes& shape) const {
    const auto allows = [](int64_t stated, int64_t size) { return stated < 0 || stated == size; };
    if (sizes_ && !std::equal(sizes_->begin(), sizes_->end(), shape.begin(), shape.end(), allows))
      fail("an item has shape ", shape, "; the element shape is ", *sizes_);
    return shape;
  }

  std::optional<Sizes> sizes_;
};

// Writes the item's bytes, or zeros if it is unset.
void read_item(const GraftTensor& item, const Sizes& shape, std::byte* to, size_t bytes) {
  if (!is_set(item)) return void(std::fill_n(to, bytes, std::byte{}));
  require(Tensor(&item).shape() == shape, "items of shapes ", shape, " and ", Tensor(&item).dims(),
          " do not stack");
  copy_bytes(to, Tensor(&item).data(), bytes);
}

// Starts `list` with the items of `before`, which may be there already. The rest are unset.
void keep_items(Tensor before, Tensor list) {
  if (before.data() != list.data()) copy_bytes(list.data(), before.data(), before.byte_size());
  std::ranges::fill(items_of(list).subspan(before.count()), unset_item(list));
}

int64_t length_to_hold(int64_t index) {
  require(index >= 0, "index ", index, " is negative");
  return (Dim(index) + 1).value();
}

// The output becomes the `count` items that `pick(i)` gives, along a new first axis.
template <class Pick>
void stack_items(const Call& call, const ElementShape& stated, int64_t count, const Pick& pick) {
  const Sizes item_shape = count > 0 ? stated.of(pick(0), call.input(0)) : stated.of_no_items();
  Sizes shape{count};
  shape.append(item_shape);
  const Tensor y = call.allocate_output(0, shape);
  const size_t bytes = count > 0 ? y.byte_size() / count : 0;
  for (int64_t i = 0; i < count; ++i) read_item(pick(i), item_shape, y.data() + i * bytes, bytes);
}

void reserve(const Call& call) {
  const Tensor list = call.output();
  GraftTensor item = unset_item(list);
  if (const auto shape = ElementShape(call.input(1)).if_known())
    item = lasting(call, describe_tensor(DType{item.dtype}, *shape, nullptr));
  std::fill_n(items_of(list).begin(), list.count(), item);
}

void from_tensor(const Call& call) {
  unstack(call, call.input(0),
          [&](int64_t i, const GraftTensor& item) { item_at(call.output(), i) = item; });
}

void set(const Call& call) {
  keep_items(call.input(0), call.output());
  item_at(call.output(), call.input(1).item<int64_t>()) = lasting(call, *call.input(2).raw());
}

// A loop that fills a list would take quadratic time if each iteration copied it.
Kernel compile_set(Node node) {
  const bool is_last_reader = node.input(0).use_count() == 1;
  Kernel kernel{[is_last_reader](const Preparation& op) {
    if (is_last_reader) op.may_extend(0, 0);
    op.run([](const Call& call) { set(call); });
  }};
  if (node.flag("grows")) kernel.value_inputs = {1};
  return kernel;
}

void scatter(const Call& call) {
  const auto indices = call.input(1).to_vector<int64_t>();
  require(std::ssize(indices) == call.input(2).dim(0), "there are ", indices.size(),
          " indices for ", call.input(2).dim(0), " items");
  int64_t length = call.input(0).count();
  for (const int64_t index : indices) length = std::max(length, length_to_hold(index));
  const Tensor list = call.allocate_output(0, {length});
  keep_items(call.input(0), list);
  unstack(call, call.input(2),
          [&](int64_t i, const GraftTensor& item) { item_at(list, indices[i]) = item; });
}

void get(const Call& call) {
  const GraftTensor& item = item_at(call.input(0), call.input(1).item<int64_t>());
  const Sizes shape = ElementShape(call.input(2)).of(item, call.input(0));
  const Tensor y = call.allocate_output(0, shape);
  read_item(item, shape, y.data(), y.byte_size());
}

void stack(const Call& call) {
  const Tensor list = call.input(0);
  stack_items(call, ElementShape(call.input(1)), list.count(),
              [&](int64_t i) { return item_at(list, i); });
}

void gather(const Call& call) {
  const Tensor indices = call.input(1);
  stack_items(call, ElementShape(call.input(2)), indices.count(),
              [&](int64_t i) { return item_at(call.input(0), indices.at<int64_t>(i)); });
}

void concatenate(const Call& call) {
  const Tensor list = call.input(0);
  const Items items = items_of(list);
  const ElementShape stated(call.input(1));
  Sizes shape = items.empty() ? stated.of_no_items() : stated.of(items[0], list);
  if (shape.empty() && items.empty()) shape.push_back(0);
  require(!shape.empty(), "scalar items cannot be concatenated");
  const auto lengths = call.allocate_output(1, {list.count()}).span<int64_t>();
  shape[0] = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    require(is_set(items[i]), "item ", i, " was never set");
    const Sizes own = Tensor(&items[i]).shape();
    require(own.slice(1) == shape.slice(1), "an item of shape ", own, " differs from the first");
    shape[0] += lengths[i] = own[0];
  }
  std::byte* to = call.allocate_output(0, shape).data();
  for (const GraftTensor& item : items)
    to = std::copy_n(Tensor(&item).data(), Tensor(&item).byte_size(), to);
}

void length(const Call& call) {
  *call.output().data<int32_t>() = static_cast<int32_t>(call.input(0).count());
}

}  // namespace

void add_list_kernels(KernelTable& table) {
  table["ListReserve"] = unprepared(reserve);
  table["ListFromTensor"] = unprepared(from_tensor);
  table["ListSet"] = {compile_set};
  table["ListScatter"] = unprepared(scatter);
  table["ListPush"] = entry_for(prepare_push);
  table["ListGet"] = unprepared(get);
  table["ListStack"] = unprepared(stack);
  table["ListGather"] = unprepared(gather);
  table["ListConcat"] = unprepared(concatenate);
  table["ListLength"] = unprepared(length);
  add_sequence_kernels(table);
}

}  // namespace graft::generic::basic
