// Moving data without a conversion on either side: transposing, joining, cutting and padding.
#include "common/axes.h"
#include "common/boxes.h"
#include "image.h"
#include "vector/routines.h"

namespace graft::simd {
namespace {

// The output's axis i, in memory, is the input's axis order[i].
void prepare_permutation(const Preparation& preparation, const Sizes& input, const Sizes& order) {
  const Sizes box = permute(input, order);
  const Sizes from = permute(strides_of(input), order);
  const Sizes to = strides_of(box);
  const StridedWalk<2> whole(box, {from, to});
  if (whole.rows() == 1) return preparation.view(0, 0);

  // Each piece is a matrix: its columns are adjacent in the output, and its rows in the input.
  size_t column_axis = box.size() - 1;
  while (box[column_axis] == 1) --column_axis;
  const bool copies = whole.step(0) == 1;
  Sizes outer = box;
  int64_t columns = 1;
  for (size_t axis = column_axis + 1; axis-- > 0 && columns < whole.row_length();)
    columns *= std::exchange(outer[axis], 1);
  size_t row_axis = column_axis;
  for (size_t axis = 0; axis < box.size(); ++axis)
    if (outer[axis] > 1 && (copies || from[axis] == 1)) row_axis = axis;
  int64_t rows = 1;
  for (size_t axis = row_axis + 1; axis-- > 0;) {
    if (outer[axis] > 1 && (from[axis] != from[row_axis] * rows || to[axis] != to[row_axis] * rows))
      break;
    rows *= std::exchange(outer[axis], 1);
  }
  std::vector<std::array<int64_t, 2>> pieces;
  const StridedWalk<2> walk(outer, {from, to});
  walk.for_each_row([&](const auto& start) {
    for (int64_t i = 0; i < walk.row_length(); ++i)
      pieces.push_back({start[0] + i * walk.step(0), start[1] + i * walk.step(1)});
  });

  preparation.run([pieces = std::move(pieces), copies, rows, columns, row_from = from[row_axis],
                   row_to = to[row_axis], step = whole.step(0)](const Call& call) {
    // One matrix is shared out along its longer side.
    const bool by_piece = pieces.size() > 1;
    const bool by_row = !by_piece && rows > columns;
    const int64_t count = by_piece ? std::ssize(pieces) : std::max(rows, columns);
    share(
        call, count, call.output().count() * element_cost, [&](int64_t begin, int64_t end, size_t) {
          const int64_t row = by_row ? begin : 0;
          const int64_t column = by_piece || by_row ? 0 : begin;
          const int64_t height = by_row ? end - begin : rows;
          const int64_t width = by_piece || by_row ? columns : end - begin;
          for (const auto [source, target] :
               by_piece ? std::span(pieces).subspan(begin, end - begin) : pieces) {
            const float* x = call.input(0).data<float>() + source + row * row_from + column * step;
            float* y = call.output().data<float>() + target + row * row_to + column;
            copies ? copy_rows(x, row_from, height, width, y, row_to)
                   : transpose(x, step, width, height, y, row_to);
          }
        });
  });
}

// A Transpose with a layout on either side, of which a conversion is the case with no Transpose.
Kernel compile_permutation(const Group& group) {
  const Node node = group.first();
  const size_t rank = node.input(0).type().rank();
  const Sizes logical = node.is("Transpose") ? transpose_permutation(node.ints("perm"), rank)
                                             : stored_axes(rank, false);
  const Sizes from = stored_axes(rank, is_channels_last(node.input(0).placement()));
  Sizes order;
  for (const int64_t axis :
       permute(logical, stored_axes(rank, is_channels_last(node.output().placement()))))
    order.push_back(std::find(from.begin(), from.end(), axis) - from.begin());
  return {[from, order](const Preparation& preparation) {
    prepare_permutation(preparation, permute(preparation.input(0).shape(), from), order);
  }};
}

bool is_ranked_f32(Value value) {
  return is_f32(value) && !value.type().constant() && value.type().has_rank();
}

bool claims_conversion(Node node) {
  return is_ranked_f32(node.input(0)) && node.text("format").starts_with("NC") &&
         cat(node.text("from"), node.text("to")) == channels_last;
}

void place_conversion(const Group& group, NodeLayouts& layouts) {
  const Node node = group.first();
  layouts.inputs[0] = {std::string(node.text("format")), std::string(node.text("from"))};
  layouts.outputs[0] = {std::string(node.text("format")), std::string(node.text("to"))};
}

void place_transposition(const Group& group, NodeLayouts& layouts) {
  const Placement placement = group.first().input(0).placement();
  if (is_channels_last(placement)) layouts.inputs[0] = placement;
}

// Concat and Split are claimed for images, so that these stay channels-last.
bool claims_pieces(Node node) {
  const auto inputs = node.is("Concat") ? node.inputs() : std::vector{node.input(0)};
  return std::all_of(inputs.begin(), inputs.end(), is_ranked_f32) &&
         node.output().type().rank() >= 3;
}

void place_pieces(const Group& group, NodeLayouts& layouts) {
  const Node node = group.first();
  const size_t count = node.is("Concat") ? node.input_count() : 1;
  for (size_t i = 0; i < count; ++i) {
    const Placement placement = node.input(i).placement();
    if (!is_channels_last(placement) || node.output().format() != placement.format) continue;
    std::fill_n(layouts.inputs.begin(), count, placement);
    std::fill(layouts.outputs.begin(), layouts.outputs.end(), placement);
    return;
  }
}

Kernel compile_pieces(const Group& group) {
  const Node node = group.first();
  const size_t rank = node.output().type().rank();
  const Sizes axes = stored_axes(rank, is_channels_last(node.output().placement()));
  const auto axis = static_cast<int64_t>(normalize_axis(node.integer("axis"), rank));
  const Sizes outer_axes(axes.begin(), std::find(axes.begin(), axes.end(), axis));
  return {[outer_axes, joins = node.is("Concat")](const Preparation& preparation) {
    const Tensor whole = joins ? preparation.output() : preparation.input(0);
    const int64_t rows = product(permute(whole.shape(), outer_axes));
    std::vector<int64_t> widths(joins ? preparation.input_count() : preparation.output_count());
    for (size_t i = 0; i < widths.size(); ++i)
      widths[i] = (joins ? preparation.input(i) : preparation.output(i)).count() / rows;
    if (rows == 1 && joins) preparation.may_extend(0, 0);
    if (rows == 1 && !joins) {
      for (size_t i = 0, offset = 0; i < widths.size(); offset += widths[i++] * sizeof(float))
        preparation.view(i, 0, offset);
      return;
    }
    preparation.run([joins, rows, widths, total = whole.count() / rows](const Call& call) {
      share(call, rows, rows * total * element_cost, [&](int64_t row, int64_t end, size_t) {
        constexpr int64_t strip = 32;  // Of the whole, which stays in cache while it is filled.
        for (; row < end; row += strip) {
          const int64_t height = std::min(strip, end - row);
          float* joined = (joins ? call.output() : call.input(0)).data<float>() + row * total;
          for (size_t i = 0; i < widths.size(); joined += widths[i++]) {
            float* piece = (joins ? call.input(i) : call.output(i)).data<float>() + row * widths[i];
            if (piece == joined) continue;
            joins ? copy_rows(piece, widths[i], height, widths[i], joined, total)
                  : copy_rows(joined, total, height, widths[i], piece, widths[i]);
          }
        }
      });
    });
  }};
}

// The copy takes any strides, so it can also be the conversion that would follow it.
void place_box_copy(const Group& group, NodeLayouts& layouts) {
  const Node node = group.first();
  const Placement placement = node.input(0).placement();
  if (!is_channels_last(placement) || node.output().format() != placement.format) return;
  layouts.inputs[0] = placement;
  if (!node.is("DepthToSpace") || !is_read_plain(node.output())) layouts.outputs[0] = placement;
}

Kernel compile_image_copy(const Group& group) {
  const Node node = group.first();
  Kernel kernel = compile_box_copy(node, {is_channels_last(node.input(0).placement()),
                                          is_channels_last(node.output().placement())});
  if (is_f32_constant(node.input(2))) kernel.value_inputs = {2};  // Keeps Pad's value in memory.
  return kernel;
}

}  // namespace

const Family box_copy{[](Node node) { return is_image(node.input(0)); }, compile_image_copy,
                      place_box_copy};
const Family layout_conversion{claims_conversion, compile_permutation, place_conversion};
const Family transposition{[](Node node) { return is_ranked_f32(node.input(0)); },
                           compile_permutation, place_transposition};
const Family pieces{claims_pieces, compile_pieces, place_pieces};

}  // namespace graft::simd
