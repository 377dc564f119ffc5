#include "matrix.h"

namespace graft::simd {
namespace {

constexpr int64_t longest_pass = 1024;
constexpr int64_t most_block_rows = 256;
constexpr int64_t block_floats = 64 << 10;  // Of the left operand, which stays in the L2 cache.
constexpr size_t block_panels = 8;

}  // namespace

PackedMatrix::PackedMatrix(int64_t depth, int64_t columns, float* memory)
    : depth_(depth), columns_(columns), memory_(memory) {
  const Target target = current_target();
  int64_t vectors = divide_up(columns, target.lanes);
  for (int64_t left = divide_up(vectors, target.tile_vectors), column = 0; left > 0; --left) {
    const int64_t width = divide_up(vectors, left);
    panels_.push_back({memory + column * depth, column, width * target.lanes});
    column += width * target.lanes;
    vectors -= width;
  }
}

void PackedMatrix::pack(const float* source, int64_t row_stride, int64_t column_stride) const {
  // Strips of rows, so that a row-major source is read in order.
  const int64_t strip = column_stride == 1 ? 16 : depth_;
  for (int64_t row = 0; row < depth_; row += strip) {
    const int64_t height = std::min(strip, depth_ - row);
    for (const Panel& panel : panels_) {
      const float* from = source + row * row_stride + panel.column * column_stride;
      float* to = memory_ + panel.column * depth_ + row * panel.width;
      const int64_t width = std::min(panel.width, columns_ - panel.column);
      if (width < panel.width) std::fill_n(to, height * panel.width, 0.0F);
      if (column_stride == 1) {
        copy_rows(from, row_stride, height, width, to, panel.width);
      } else {
        transpose(from, column_stride, width, height, to, panel.width);
      }
    }
  }
}

void PackedMatrix::pack_by_tap(const float* source, int64_t taps) const {
  const int64_t inputs = depth_ / taps;
  std::vector<float> rows;
  for (const Panel& panel : panels_) {
    const int64_t width = std::min(panel.width, columns_ - panel.column);
    rows.assign(depth_ * panel.width, 0);
    transpose(source + panel.column * depth_, depth_, width, depth_, rows.data(), panel.width);
    for (int64_t tap = 0; tap < taps; ++tap)
      copy_rows(&rows[tap * panel.width], taps * panel.width, inputs, panel.width,
                memory_ + panel.column * depth_ + tap * inputs * panel.width, panel.width);
  }
}

float PackedMatrix::at(int64_t k, int64_t n) const {
  const auto panel = std::partition_point(panels_.begin(), panels_.end(), [&](const Panel& other) {
    return other.column + other.width <= n;
  });
  return panel->data[k * panel->width + n - panel->column];
}

Passes::Passes(const std::vector<Stretch>& stretches) {
  int64_t filled = 0;
  for (const Stretch& whole : stretches) {
    if (whole.length == 0) continue;
    depth_ += whole.length;
    const int64_t part =
        round_up(divide_up(whole.length, divide_up(whole.length, longest_pass)), 4);
    for (int64_t at = 0; at < whole.length; at += part) {
      const int64_t length = std::min(part, whole.length - at);
      if (filled + length > longest_pass) {
        passes_.emplace_back();
        filled = 0;
      }
      passes_.back().push_back({whole.offset + at, whole.depth + at, length});
      filled += length;
    }
  }
}

void LeftRows::list(int64_t first, std::span<const float*> rows) const {
  first += skipped;
  int64_t x = first, y = 0, image = 0;
  if (first >= width) {
    x = first % width;
    y = first / width % height;
    image = first / width / height;
  }
  for (auto row = rows.begin(); row != rows.end(); x = 0) {
    const float* next = data + image * image_stride + y * line_stride + x * stride;
    const int64_t step = stride;
    for (const auto end = row + std::min(width - x, rows.end() - row); row != end; next += step)
      *row++ = next;
    if (++y < height) continue;
    y = 0;
    ++image;
  }
}

void Product::run_part(const Call& call, int64_t row, int64_t end,
                       std::span<const Panel> panels) const {
  int64_t height = end - row;
  if (height > 48) {
    const int64_t depth = std::max<int64_t>(passes.depth() / std::ssize(passes.all()), 1);
    const int64_t most = std::clamp<int64_t>(block_floats / depth, 64, most_block_rows - 24);
    height = round_up(divide_up(height, divide_up(height, most)), height > most ? 24 : 1);
  }
  // Without a chain to keep in cache, one call does all the panels.
  const bool has_chain = epilogue && epilogue->has_chain();
  const size_t group = has_chain ? block_panels : panels.size();
  std::array<const float*, most_block_rows> pointers;
  for (; row < end; row += height) {
    const int64_t count = std::min(height, end - row);
    left.list(row, std::span(pointers).first(count));
    const Finish moved = finish.at(row * output_stride, 0);
    float* corner = output + row * output_stride;
    for (size_t first = 0; first < panels.size(); first += group) {
      const auto some = panels.subspan(first, std::min(group, panels.size() - first));
      const float* after = row + count < end ? panels.front().data : next;
      if (first + group < panels.size()) after = panels[first + group].data;
      for (const auto& pass : passes.all()) {
        const bool is_last = &pass == &passes.all().back();
        multiply_block(
            {pointers.data(), count, pass, some, corner, output_stride, right.columns(),
             accumulates || &pass != &passes.all().front(), is_last ? &moved : nullptr,
             is_last ? after : some[0].data + (&pass + 1)->front().depth * some[0].width});
      }
      if (!has_chain) continue;
      const int64_t from = some.front().column;
      const int64_t to = std::min(some.back().column + some.back().width, right.columns());
      epilogue->run_chain(call, corner + from, output_stride, offset + row * output_stride + from,
                          column + from, count, to - from);
    }
  }
}

void Product::run_shared(const Call& call) const {
  const auto panels = right.panels();
  const int64_t cost =
      std::max<int64_t>(rows, 4) * (passes.depth() + element_cost) * right.columns();
  const auto threads = static_cast<int64_t>(call.threads());
  // Each thread reads all of one operand, so it is the larger that is split, if it splits evenly.
  const int64_t count = std::ssize(panels);
  const bool panels_split_well = count % threads == 0 || count >= 8 * threads;
  if ((right.columns() > rows && panels_split_well) || rows < 6 * threads) {
    share(call, count, cost, [&](int64_t begin, int64_t end, size_t) {
      run_part(call, 0, rows, panels.subspan(begin, end - begin));
    });
  } else {
    share(call, rows, cost,
          [&](int64_t begin, int64_t end, size_t) { run_part(call, begin, end, panels); });
  }
}

}  // namespace graft::simd
