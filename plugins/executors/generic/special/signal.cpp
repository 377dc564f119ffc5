// Fourier transforms of any length in O(n log n), computed in double precision.
#include <bit>
#include <cmath>
#include <numbers>

#include "common/convert.h"
#include "network/network.h"
#include "network/widened.h"
#include "special/special.h"

namespace graft::generic::special {
namespace {

// std::complex multiplies through a library call, for the sake of infinities.
struct Complex {
  double re = 0;
  double im = 0;

  // e^(-2 pi i numerator / denominator), exact on the axes.
  static Complex turn(int64_t numerator, int64_t denominator) {
    const double fraction = static_cast<double>(numerator % denominator) / denominator;
    const double quarters = std::round(4 * fraction);
    const double angle = -2 * std::numbers::pi * (fraction - quarters / 4);
    Complex result{std::cos(angle), std::sin(angle)};
    for (int i = 0; i < static_cast<int>(quarters); ++i) result = result.times_minus_i();
    return result;
  }
  Complex conjugate() const { return {re, -im}; }
  Complex times_minus_i() const { return {im, -re}; }
  Complex operator+(Complex b) const { return {re + b.re, im + b.im}; }
  Complex operator-(Complex b) const { return {re - b.re, im - b.im}; }
  Complex operator*(double b) const { return {re * b, im * b}; }
  Complex operator*(Complex b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
};

using Line = std::vector<Complex>;

// Stockham's algorithm, which needs no reordering, for a length whose prime factors are small.
class SmoothTransform {
 public:
  static bool suits(int64_t length) {
    while (length > 1 && radix_of(length) <= largest_radix) length /= radix_of(length);
    return length == 1;
  }

  explicit SmoothTransform(int64_t length) : turns_(length) {
    for (int64_t i = 0; i < length; ++i) turns_[i] = Complex::turn(i, length);
  }

  int64_t length() const { return std::ssize(turns_); }

  // Both have the transform's length.
  void operator()(Line& line, Line& spare) const {
    for (int64_t stride = 1; stride < length();) {
      const int64_t radix = radix_of(length() / stride);
      (radix == 4   ? stage<4>
       : radix == 2 ? stage<2>
                    : stage<0>)(turns_, radix, stride, line.data(), spare.data());
      line.swap(spare);
      stride *= radix;
    }
  }

 private:
  static constexpr int64_t largest_radix = 13;

  static int64_t radix_of(int64_t length) {
    if (length % 4 == 0) return 4;
    int64_t radix = 2;
    while (radix <= largest_radix && length % radix != 0) ++radix;
    return radix;
  }

  // Cuts each of `stride` interleaved transforms into `radix` shorter ones. Radix 0 is any odd one.
  template <int Radix>
  static void stage(const Line& turns, int64_t radix, int64_t stride, const Complex* from,
                    Complex* to) {
    const int64_t part = std::ssize(turns) / radix;
    for (int64_t first = 0; first < part; first += stride) {
      for (int64_t i = 0; i < stride; ++i) {
        const Complex* x = from + first + i;
        const auto put = [&, y = to + first * radix + i](int64_t k, Complex sum) {
          y[k * stride] = k == 0 ? sum : sum * turns[k * first];
        };
        if constexpr (Radix == 2) {
          put(0, x[0] + x[part]);
          put(1, x[0] - x[part]);
        } else if constexpr (Radix == 4) {
          const Complex even_sum = x[0] + x[2 * part];
          const Complex even_difference = x[0] - x[2 * part];
          const Complex odd_sum = x[part] + x[3 * part];
          const Complex odd_difference = (x[part] - x[3 * part]).times_minus_i();
          put(0, even_sum + odd_sum);
          put(1, even_difference + odd_difference);
          put(2, even_sum - odd_sum);
          put(3, even_difference - odd_difference);
        } else {
          for (int64_t k = 0; k < radix; ++k) {
            Complex sum = x[0];
            for (int64_t j = 1, power = k; j < radix; ++j) {
              sum = sum + x[j * part] * turns[power * part];
              power += power + k < radix ? k : k - radix;
            }
            put(k, sum);
          }
        }
      }
    }
  }

  Line turns_;
};

// The forward transform. A length with a large prime factor takes Bluestein's way: with
// w[k] = e^(-pi i k^2 / n), the spectrum is w * (x w convolved with conj(w)).
class Transform {
 public:
  explicit Transform(int64_t length) : length_(length), smooth_(working_length(length)) {
    if (smooth_.length() == length) return;
    filter_.resize(smooth_.length());
    for (int64_t k = 0; k < length; ++k) {
      chirp_.push_back(Complex::turn(k * k, 2 * length));
      filter_[k] = chirp_[k].conjugate() * (1.0 / smooth_.length());
      if (k > 0) filter_[smooth_.length() - k] = filter_[k];
    }
    Line spare(filter_.size());
    smooth_(filter_, spare);
  }

  int64_t length() const { return length_; }

  // Calls `read(i, line)` to fill a zeroed line, and then `write(i, spectrum)`, for each i < count.
  template <class Read, class Write>
  void for_each_line(const Call& call, int64_t count, const Read& read, const Write& write) const {
    share(call, count, count * length_ * element_cost, [&](int64_t begin, int64_t end) {
      Line line(smooth_.length());
      Line spare(line.size());
      for (int64_t i = begin; i < end; ++i) {
        std::fill(line.begin(), line.end(), Complex{});
        read(i, line.data());
        apply(line, spare);
        write(i, line.data());
      }
    });
  }

 private:
  static int64_t working_length(int64_t length) {
    require(length <= 1 << 28, "a transform of length ", length, " is too long");
    if (SmoothTransform::suits(length)) return length;
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)));
  }

  void apply(Line& line, Line& spare) const {
    if (chirp_.empty()) return smooth_(line, spare);
    for (int64_t k = 0; k < length_; ++k) line[k] = line[k] * chirp_[k];
    smooth_(line, spare);
    for (size_t k = 0; k < line.size(); ++k) line[k] = (line[k] * filter_[k]).conjugate();
    smooth_(line, spare);
    for (int64_t k = 0; k < length_; ++k) line[k] = line[k].conjugate() * chirp_[k];
  }

  int64_t length_;
  SmoothTransform smooth_;
  Line chirp_;
  Line filter_;
};

// A tensor's elements as complex numbers.
template <class T>
struct Numbers {
  Complex get(int64_t i) const {
    return is_complex ? Complex{data[2 * i], data[2 * i + 1]} : Complex{data[i]};
  }
  void set(int64_t i, Complex number) const {
    data[is_complex ? 2 * i : i] = static_cast<T>(number.re);
    if (is_complex) data[2 * i + 1] = static_cast<T>(number.im);
  }

  T* data;
  bool is_complex;
};

network::AxisSplit lines_of(Tensor signal, size_t axis) {
  return {signal.shape().slice(0, signal.rank() - 1), axis};
}

// The inverse is conj(forward(conj(x))) / n. A real output comes from one side of its spectrum.
template <class T>
void dft(const Call& call, const Operands& wide, const Transform& transform, size_t axis,
         bool is_inverse) {
  const Numbers<T> x{wide.input(0).data<T>(), wide.input(0).dim(-1) == 2};
  const Numbers<T> y{wide.output().data<T>(), wide.output().dim(-1) == 2};
  const auto from = lines_of(wide.input(0), axis);
  const auto to = lines_of(wide.output(), axis);
  const int64_t length = transform.length();
  const int64_t used = std::min(from.size, y.is_complex ? length : length / 2 + 1);
  const auto read = [&](int64_t i, Complex* line) {
    const int64_t start = from.line_start(i);
    for (int64_t k = 0; k < used; ++k) {
      const Complex number = x.get(start + k * from.inner);
      line[k] = is_inverse ? number.conjugate() : number;
      if (!y.is_complex && k > 0) line[length - k] = number;
    }
  };
  const auto write = [&](int64_t i, const Complex* line) {
    const int64_t start = to.line_start(i);
    const double scale = 1.0 / length;
    for (int64_t k = 0; k < to.size; ++k)
      y.set(start + k * to.inner, is_inverse ? line[k].conjugate() * scale : line[k]);
  };
  transform.for_each_line(call, to.lines(), read, write);
}

Kernel compile_dft(Node node) {
  return {[is_inverse = node.flag("inverse"),
           is_onesided = node.flag("onesided")](const Preparation& op) {
    const Tensor x = op.input(0);
    const size_t axis = normalize_axis(op.input(2) ? op.input(2).item<int64_t>() : -2, x.rank());
    const int64_t natural = (is_inverse && is_onesided ? op.output() : x).dims()[axis];
    const int64_t length = op.input(1) ? op.input(1).item<int64_t>() : natural;
    op.run([=, transform = Transform(length)](const Call& call) {
      network::run_as_float(call, [&]<class T>(T, const Operands& wide) {
        dft<T>(call, wide, transform, axis, is_inverse);
      });
    });
  }};
}

template <class T>
void stft(const Call& call, const Operands& wide, const Transform& transform) {
  const Tensor signal = wide.input(0);
  const Numbers<T> x{signal.data<T>(), signal.rank() == 3 && signal.dim(2) == 2};
  const Numbers<T> y{wide.output().data<T>(), true};
  const T* window = wide.input(2) ? wide.input(2).data<T>() : nullptr;
  const auto step = wide.input(1).item<int64_t>();
  const int64_t frames = wide.output().dim(1);
  const int64_t bins = wide.output().dim(2);
  const auto read = [&](int64_t i, Complex* line) {
    const int64_t start = i / frames * signal.dim(1) + i % frames * step;
    for (int64_t k = 0; k < transform.length(); ++k)
      line[k] = x.get(start + k) * (window ? window[k] : 1);
  };
  const auto write = [&](int64_t i, const Complex* line) {
    for (int64_t k = 0; k < bins; ++k) y.set(i * bins + k, line[k]);
  };
  transform.for_each_line(call, signal.dim(0) * frames, read, write);
}

void prepare_stft(const Preparation& op) {
  const int64_t natural = op.input(2) ? op.input(2).count() : op.input(0).dim(1);
  const int64_t length = op.input(3) ? op.input(3).item<int64_t>() : natural;
  op.run([transform = Transform(length)](const Call& call) {
    network::run_as_float(
        call, [&]<class T>(T, const Operands& wide) { stft<T>(call, wide, transform); });
  });
}

// Each band is a triangle that rises from the centre of the band before, and falls to the next.
void mel_weight_matrix(const Call& call) {
  const auto to_mel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const auto to_hertz = [](double mel) { return 700 * (std::pow(10, mel / 2595) - 1); };
  const Tensor y = call.output();
  const int64_t bands = y.dim(1);
  const double lowest = to_mel(first_element<double>(call.input(3)));
  const double step = (to_mel(first_element<double>(call.input(4))) - lowest) / (bands + 2);

  std::vector<int64_t> corners;
  for (int64_t i = 0; i < bands + 2; ++i) {
    const double hertz = to_hertz(lowest + step * i);
    const double bin =
        std::floor((call.input(1).item<double>() + 1) * hertz / call.input(2).item<double>());
    require(bin >= 0 && bin < y.dim(0), "a band at ", hertz, " Hz lies outside the spectrum");
    corners.push_back(static_cast<int64_t>(bin));
  }

  const Converter narrow(DType::f64, y.dtype());
  std::fill_n(y.data(), y.byte_size(), std::byte{});
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = corners[band + 1];
    for (int64_t bin = corners[band]; bin <= corners[band + 2]; ++bin) {
      const int64_t foot = corners[bin < peak ? band : band + 2];
      const double weight =
          bin == peak ? 1 : std::abs(static_cast<double>(bin - foot) / (peak - foot));
      narrow(&weight, 1, y.data() + (bin * bands + band) * size_of(y.dtype()), 1);
    }
  }
}

}  // namespace

void add_signal_kernels(KernelTable& table) {
  table["DFT"] = {compile_dft};
  table["STFT"] = {[](Node) { return Kernel{prepare_stft}; }};
  table["MelWeightMatrix"] = {[](Node) { return Kernel::of(mel_weight_matrix); }};
}

}  // namespace graft::generic::special
