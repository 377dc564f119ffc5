// An expression is a polynomial over atoms: symbols, and the operations that do not distribute.
#include "ir/dims.h"

#include <graft/dim.h>

#include <cctype>
#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace graft::ir {
namespace {

constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
constexpr int64_t highest = std::numeric_limits<int64_t>::max();
constexpr int64_t largest_size = int64_t{1} << 48;
// Longer expressions prove little, and would grow without bound; they become unknown.
constexpr size_t longest_text = 160;

struct Range {
  int64_t min, max;
};

Range saturated(__int128_t min, __int128_t max) {
  const auto clamp = [](__int128_t x) {
    return static_cast<int64_t>(std::clamp<__int128_t>(x, lowest, highest));
  };
  return {clamp(min), clamp(max)};
}

Range operator*(Range a, Range b) {
  const auto [min, max] = std::minmax({__int128_t{a.min} * b.min, __int128_t{a.min} * b.max,
                                       __int128_t{a.max} * b.min, __int128_t{a.max} * b.max});
  return saturated(min, max);
}

struct Atom {
  std::string text;
  Range range;
  std::string symbol;
  Dim dividend = 0, divisor = 0;  // Of a floor division.
  std::string_view function;      // Or the name of a symmetric function, and its operands.
  Dim left = 0, right = 0;
};

struct ByText {
  bool operator()(const Atom* a, const Atom* b) const { return a->text < b->text; }
  bool operator()(const std::vector<const Atom*>& a, const std::vector<const Atom*>& b) const {
    if (a.size() != b.size()) return a.size() > b.size();
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), *this);
  }
};

using Monomial = std::vector<const Atom*>;  // Sorted; empty for the constant term.
using Polynomial = std::map<Monomial, int64_t, ByText>;

struct Expression {
  Polynomial terms;
  std::string text;
  Range range;
};

class Pool {
 public:
  std::recursive_mutex mutex;

  const Expression& at(Dim dim) const { return expressions_.at(dim.raw() & 0xffffffff); }

  Polynomial terms_of(Dim dim) const {
    return dim.is_static() ? Polynomial{{{}, dim.raw()}} : at(dim).terms;
  }

  const Atom* lone_atom(Dim dim) const {
    if (dim.is_static() || at(dim).terms.size() != 1) return nullptr;
    const auto& [monomial, factor] = *at(dim).terms.begin();
    return monomial.size() == 1 && factor == 1 ? monomial[0] : nullptr;
  }

  Dim intern(Atom&& atom) {
    const std::string text = atom.text;
    const Atom& kept = atoms_.try_emplace(text, std::move(atom)).first->second;
    return intern(Polynomial{{{&kept}, 1}});
  }

  Dim intern(Polynomial terms) {
    std::erase_if(terms, [](const auto& term) { return term.second == 0; });
    if (terms.empty()) return 0;
    if (terms.begin()->first.empty()) return terms.begin()->second;
    Expression expression{std::move(terms), {}, {0, 0}};
    for (const auto& [monomial, factor] : expression.terms) describe(monomial, factor, expression);
    if (expression.text.size() > longest_text) return Dim::unknown();
    const auto [entry, is_new] = index_.try_emplace(expression.text, expressions_.size());
    if (is_new) expressions_.push_back(std::move(expression));
    return Dim::from_raw(GRAFT_DIM_UNKNOWN + static_cast<int64_t>(entry->second));
  }

 private:
  static void describe(const Monomial& monomial, int64_t factor, Expression& into) {
    std::vector<std::string> parts;
    const uint64_t magnitude = factor < 0 ? 0 - static_cast<uint64_t>(factor) : factor;
    if (magnitude != 1 || monomial.empty()) parts.push_back(cat(magnitude));
    Range range{factor, factor};
    for (const Atom* atom : monomial) {
      parts.push_back(atom->text);
      range = range * atom->range;
    }
    if (factor < 0 || !into.text.empty()) into.text += factor < 0 ? '-' : '+';
    into.text += join(parts, "*");
    into.range =
        saturated(__int128_t{into.range.min} + range.min, __int128_t{into.range.max} + range.max);
  }

  std::unordered_map<std::string, Atom> atoms_;
  std::unordered_map<std::string, size_t> index_;
  std::deque<Expression> expressions_{Expression{{}, "?", {lowest, highest}}};
};

Pool& pool() {
  static auto* const instance = new Pool;  // Never freed: sessions may outlive static objects.
  return *instance;
}

void add_term(Polynomial& terms, const Monomial& monomial, Dim factor) {
  terms[monomial] = (Dim(terms[monomial]) + factor).value();
}

Dim add(Dim a, Dim b) {
  Polynomial sum = pool().terms_of(a);
  for (const auto& [monomial, factor] : pool().terms_of(b)) add_term(sum, monomial, factor);
  return pool().intern(std::move(sum));
}

Dim multiply(Dim a, Dim b) {
  Polynomial product;
  for (const auto& [x, x_factor] : pool().terms_of(a)) {
    for (const auto& [y, y_factor] : pool().terms_of(b)) {
      Monomial merged;
      std::merge(x.begin(), x.end(), y.begin(), y.end(), std::back_inserter(merged), ByText());
      add_term(product, merged, Dim(x_factor) * y_factor);
    }
  }
  return pool().intern(std::move(product));
}

// floor((q*b + r) / b) = q + floor(r / b), where b is one term.
std::pair<Dim, Dim> split_multiples(Dim a, Dim b) {
  const Polynomial divisor = pool().terms_of(b);
  if (divisor.size() != 1) return {0, a};
  const auto& [atoms, scale] = *divisor.begin();
  Polynomial quotient;
  for (const auto& [monomial, factor] : pool().terms_of(a)) {
    const Dim times = floor_div(factor, scale);
    const bool is_exact = (times * scale).is(factor);
    if (!is_exact && !monomial.empty()) continue;
    if (!std::includes(monomial.begin(), monomial.end(), atoms.begin(), atoms.end(), ByText()))
      continue;
    Monomial rest;
    std::set_difference(monomial.begin(), monomial.end(), atoms.begin(), atoms.end(),
                        std::back_inserter(rest), ByText());
    add_term(quotient, rest, times);
  }
  const Dim whole = pool().intern(std::move(quotient));
  return {whole, a - whole * b};
}

Dim divide(Dim a, Dim b) {
  if (same(a, b)) return 1;
  const auto [whole, rest] = split_multiples(a, b);
  if (rest.is_unknown() || rest.is(0)) return whole + rest;
  const auto [min, max] = rest.range();
  Range range{min >= 0 && b.range().first >= 0 ? 0 : lowest, highest};
  if (b.is_static() && b.raw() > 0) {
    if (rest.is_static()) return whole + floor_div(rest, b);
    // floor((floor(x/d) + c) / b) = floor((x + c*d) / (d*b))
    const int64_t offset = pool().terms_of(rest)[{}];
    const Atom* inner = pool().lone_atom(rest - offset);
    if (inner && inner->divisor.is_static() && inner->divisor.raw() > 0)
      return whole + floor_div(inner->dividend + inner->divisor * offset, inner->divisor * b);
    range = {floor_div(min, b).value(), floor_div(max, b).value()};
  }
  return whole + pool().intern(Atom{cat("div(", rest, ",", b, ")"), range, {}, rest, b});
}

Dim symmetric(const char* name, Dim a, Dim b, Range range) {
  if (to_string(b) < to_string(a)) std::swap(a, b);
  return pool().intern(Atom{.text = cat(name, "(", a, ",", b, ")"),
                            .range = range,
                            .function = name,
                            .left = a,
                            .right = b});
}

// The other operand, if `dim` is this function of `operand`.
std::optional<Dim> partner_in(Dim dim, std::string_view function, Dim operand) {
  const Atom* atom = pool().lone_atom(dim);
  if (!atom || atom->function != function) return std::nullopt;
  if (same(atom->left, operand)) return atom->right;
  return same(atom->right, operand) ? std::optional(atom->left) : std::nullopt;
}

// Whether broadcasting `a` with `b`, if it succeeds, gives `a`. A table of positions cut to the
// sequence's length is the usual min(512, a).
bool absorbs(Dim a, Dim b) {
  const auto limit = partner_in(b, "min", a);
  return same(a, b) || partner_in(a, "broadcast", b) || (limit && limit->range().first >= 1);
}

bool never_above(Dim a, Dim b) {
  return a.range().second <= b.range().first || (b - a).range().first >= 0;
}

Dim apply(GraftDimOp op, Dim a, Dim b) {
  const auto [a_min, a_max] = a.range();
  const auto [b_min, b_max] = b.range();
  const Range upper{std::max(a_min, b_min), std::max(a_max, b_max)};
  const Range lower{std::min(a_min, b_min), std::min(a_max, b_max)};
  switch (op) {
    case GRAFT_DIM_ADD: return add(a, b);
    case GRAFT_DIM_MULTIPLY: return multiply(a, b);
    case GRAFT_DIM_FLOOR_DIVIDE: return divide(a, b);
    case GRAFT_DIM_MIN:
    case GRAFT_DIM_MAX:
      if (b_max <= a_min || (a_max > b_min && never_above(b, a))) std::swap(a, b);
      if (never_above(a, b)) return op == GRAFT_DIM_MIN ? a : b;
      return op == GRAFT_DIM_MIN ? symmetric("min", a, b, lower) : symmetric("max", a, b, upper);
    case GRAFT_DIM_BROADCAST:
      if (absorbs(b, a)) return b;
      return absorbs(a, b) ? a : symmetric("broadcast", a, b, {0, largest_size});
  }
  return Dim::unknown();
}

}  // namespace

GraftDim dim_symbol(const char* name) noexcept {
  const std::string_view view = name;
  if (view.empty()) return GRAFT_DIM_UNKNOWN;
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const bool is_bare = (view[0] == '?' || (is_word(view[0]) && (view[0] < '0' || view[0] > '9'))) &&
                       view != "?" && std::all_of(view.begin() + 1, view.end(), is_word);
  const std::lock_guard lock(pool().mutex);
  return pool().intern(Atom{is_bare ? name : quoted_text(view), {0, largest_size}, name}).raw();
}

GraftDim dim_apply(GraftDimOp op, GraftDim a, GraftDim b) noexcept {
  if (a == GRAFT_DIM_UNKNOWN || b == GRAFT_DIM_UNKNOWN) return GRAFT_DIM_UNKNOWN;
  const std::lock_guard lock(pool().mutex);
  try {
    return apply(op, Dim::from_raw(a), Dim::from_raw(b)).raw();
  } catch (const Error&) {
    return GRAFT_DIM_UNKNOWN;  // A coefficient overflowed.
  }
}

void dim_range(GraftDim dim, int64_t* min, int64_t* max) noexcept {
  const std::lock_guard lock(pool().mutex);
  const Range range =
      Dim::from_raw(dim).is_static() ? Range{dim, dim} : pool().at(Dim::from_raw(dim)).range;
  *min = range.min;
  *max = range.max;
}

const char* dim_text(GraftDim dim) noexcept {
  const std::lock_guard lock(pool().mutex);
  return Dim::from_raw(dim).is_static() ? "" : pool().at(Dim::from_raw(dim)).text.c_str();
}

std::string_view symbol_name(GraftDim dim) {
  const std::lock_guard lock(pool().mutex);
  const Atom* atom = pool().lone_atom(Dim::from_raw(dim));
  return atom ? atom->symbol : std::string_view();
}

std::string quoted_text(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') result += '\\';
    result += c == '\n' ? 'n' : c;
  }
  return result + '"';
}

}  // namespace graft::ir
