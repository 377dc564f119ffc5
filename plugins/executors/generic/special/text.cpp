// Kernels on UTF-8 strings and tokens. An output may point into an input, which lasts the run.
#include <re2/re2.h>

#include <locale>
#include <unordered_set>

#include "common/attribute_source.h"
#include "common/strided.h"
#include "special/special.h"

namespace graft::generic::special {
namespace {

using Text = std::string_view;

Text view_of(GraftString text) { return {text.data, text.size}; }
GraftString to_abi(Text text) { return {text.data(), text.size()}; }

// Lets a table of strings be searched with views.
struct TextHash : std::hash<Text> {
  using is_transparent = void;
};

void concatenate(const Call& call) {
  const Tensor y = call.output();
  const StridedWalk<2> walk(y.shape(), {broadcast_strides(call.input(0).dims(), y.rank()),
                                        broadcast_strides(call.input(1).dims(), y.rank())});
  const auto for_each_pair = [&](const auto& visit) {
    walk.for_each_row([&](const auto& offsets) {
      for (int64_t i = 0; i < walk.row_length(); ++i) {
        visit(call.input(0).data<GraftString>()[offsets[0] + i * walk.step(0)],
              call.input(1).data<GraftString>()[offsets[1] + i * walk.step(1)]);
      }
    });
  };

  size_t bytes = 0;
  for_each_pair([&](GraftString a, GraftString b) { bytes += a.size + b.size; });
  auto* memory = static_cast<char*>(call.allocate_for_run(bytes));
  auto* joined = y.data<GraftString>();
  for_each_pair([&](GraftString a, GraftString b) {
    *joined++ = {memory, a.size + b.size};
    memory = std::copy_n(b.data, b.size, std::copy_n(a.data, a.size, memory));
  });
}

// As Python's str.split: with no delimiter, runs of white space separate, and no part is empty.
void split(Text text, Text delimiter, uint64_t most_cuts, std::vector<GraftString>& parts) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  const auto next_space = [&] {
    return static_cast<size_t>(std::find_if(text.begin(), text.end(), is_space) - text.begin());
  };
  for (uint64_t cuts = 0;; ++cuts) {
    if (delimiter.empty()) {
      while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
      if (text.empty()) return;
    }
    const size_t end = delimiter.empty() ? next_space() : text.find(delimiter);
    if (cuts == most_cuts || end >= text.size()) return parts.push_back(to_abi(text));
    parts.push_back(to_abi(text.substr(0, end)));
    text.remove_prefix(end + delimiter.size());
  }
}

Kernel compile_split(Node node) {
  const auto most_cuts =
      static_cast<uint64_t>(node.has("maxsplit") ? node.integer("maxsplit") : -1);
  return Kernel::of([most_cuts, delimiter = std::string(node.text("delimiter"))](const Call& call) {
    std::vector<GraftString> parts;
    std::vector<int64_t> counts;
    for (const GraftString text : call.input(0).span<GraftString>()) {
      const int64_t before = std::ssize(parts);
      split(view_of(text), delimiter, most_cuts, parts);
      counts.push_back(std::ssize(parts) - before);
    }

    Sizes shape = call.input(0).shape();
    if (call.output_count() > 1)
      std::copy(counts.begin(), counts.end(), call.allocate_output(1, shape).data<int64_t>());
    shape.push_back(counts.empty() ? 0 : *std::max_element(counts.begin(), counts.end()));
    auto* row = call.allocate_output(0, shape).data<GraftString>();
    const GraftString* next = parts.data();
    for (const int64_t count : counts) {
      row = std::fill_n(std::copy_n(next, count, row), shape.back() - count, to_abi(""));
      next += count;
    }
  });
}

enum class Case : uint8_t { kept, lower, upper };

// By Unicode's mapping of single characters.
void change_case_beyond_ascii(std::string& text, Case wanted) {
  static const std::locale unicode("C.UTF-8");
  const auto& codec = std::use_facet<std::codecvt<wchar_t, char, std::mbstate_t>>(unicode);
  const auto& letters = std::use_facet<std::ctype<wchar_t>>(unicode);

  std::wstring wide(text.size(), 0);
  std::mbstate_t state{};
  const char* read = nullptr;
  wchar_t* end = nullptr;
  const auto decoded = codec.in(state, text.data(), text.data() + text.size(), read, wide.data(),
                                wide.data() + wide.size(), end);
  require(decoded == std::codecvt_base::ok && std::mbsinit(&state), "a string is not valid UTF-8");
  wanted == Case::lower ? letters.tolower(wide.data(), end) : letters.toupper(wide.data(), end);

  text.resize(wide.size() * 4);
  const wchar_t* encoded = nullptr;
  char* written = nullptr;
  codec.out(state, wide.data(), end, encoded, text.data(), text.data() + text.size(), written);
  text.resize(written - text.data());
}

// The result may lie in `buffer`.
Text in_case(Text text, Case wanted, std::string& buffer) {
  if (wanted == Case::kept) return text;
  buffer = text;
  const char first = wanted == Case::lower ? 'A' : 'a';
  bool is_ascii = true;
  for (char& c : buffer) {
    if (c >= first && c < first + 26) c ^= 'a' ^ 'A';
    is_ascii = is_ascii && static_cast<uint8_t>(c) < 0x80;
  }
  if (!is_ascii) change_case_beyond_ascii(buffer, wanted);
  return buffer;
}

class Normalizer {
 public:
  explicit Normalizer(Node node)
      : written_(
            AttributeSource(node).choice<Case>("case_change_action", {"NONE", "LOWER", "UPPER"})),
        compared_(node.flag("is_case_sensitive") ? Case::kept : Case::lower) {
    const Text locale = node.has("locale") ? node.text("locale") : "";
    require(!locale.starts_with("tr") && !locale.starts_with("az"), "the locale \"", locale,
            "\" has its own rules for the letter i, which are not supported");
    std::string buffer;
    for (const std::string& word : node.texts("stopwords"))
      stop_words_.emplace(in_case(word, compared_, buffer));
  }

  void operator()(const Call& call) const {
    std::vector<GraftString> kept;
    std::string buffer;
    std::string joined;
    for (const GraftString text : call.input(0).span<GraftString>()) {
      if (!stop_words_.empty() && stop_words_.contains(in_case(view_of(text), compared_, buffer)))
        continue;
      const Text changed = in_case(view_of(text), written_, buffer);
      joined += changed;
      kept.push_back({nullptr, changed.size()});
    }
    if (kept.empty()) kept.push_back({});

    auto* memory = static_cast<char*>(call.allocate_for_run(joined.size()));
    joined.copy(memory, joined.size());
    for (GraftString& text : kept) text.data = std::exchange(memory, memory + text.size);
    Sizes shape = call.input(0).shape();
    shape.back() = std::ssize(kept);
    std::copy(kept.begin(), kept.end(), call.allocate_output(0, shape).data<GraftString>());
  }

 private:
  Case written_;
  Case compared_;
  std::unordered_set<std::string, TextHash, std::equal_to<>> stop_words_;
};

Kernel compile_regex_full_match(Node node) {
  const auto regex = std::make_shared<const RE2>(std::string(node.text("pattern")), RE2::Quiet);
  require(regex->ok(), "the pattern is not valid: ", regex->error());
  return Kernel::of([regex](const Call& call) {
    bool* matches = call.output().data<bool>();
    for (const GraftString text : call.input(0).span<GraftString>())
      *matches++ = RE2::FullMatch({text.data, text.size}, *regex);
  });
}

// TfIdfVectorizer. Tokens get numbers, and the pool's n-grams form a tree of them.
class NGrams {
 public:
  explicit NGrams(Node node)
      : mode_(AttributeSource(node).choice<Mode>("mode", {"TF", "IDF", "TFIDF"})),
        shortest_(node.integer("min_gram_length")),
        longest_(node.integer("max_gram_length")),
        most_skipped_(node.integer("max_skip_count")) {
    require(shortest_ >= 1 && longest_ >= shortest_ && most_skipped_ >= 0,
            "the lengths of the n-grams, or the number of skips, are out of range");
    std::vector<uint32_t> pool;
    for (const std::string& word : node.texts("pool_strings"))
      pool.push_back(words_.emplace(word, words_.size()).first->second);
    for (const int64_t number : node.ints("pool_int64s"))
      pool.push_back(numbers_.emplace(number, numbers_.size()).first->second);
    require(node.input(0).dtype() == DType::string ? numbers_.empty() : words_.empty(),
            "the pool and the input differ in type");
    plant(pool, node.ints("ngram_counts"), node.ints("ngram_indexes"),
          mode_ == Mode::tf ? std::span<const float>() : node.reals("weights"));
  }

  void operator()(const Call& call) const {
    const Tensor x = call.input(0);
    const auto y = call.output().span<float>();
    const int64_t width = call.output().dim(-1);
    std::fill(y.begin(), y.end(), 0.0F);
    const int64_t rows = std::ssize(y) / width;
    share(call, rows, x.count() * 8 * element_cost, [&](int64_t begin, int64_t end) {
      std::vector<uint32_t> tokens(x.count() / rows);
      for (int64_t row = begin; row < end; ++row) {
        for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = token(x, row * tokens.size() + i);
        count(tokens, &y[row * width]);
      }
    });
  }

 private:
  enum class Mode : uint8_t { tf, idf, tf_idf };
  struct NGram {
    int64_t place = -1;  // In the output; none if it only begins longer ones.
    float weight = 1;
  };
  static constexpr uint32_t none = ~0U;

  // Node t stands for the token t alone; the nodes of longer n-grams follow.
  static uint64_t edge(uint32_t node, uint32_t token) { return uint64_t{node} << 32 | token; }

  void plant(std::span<const uint32_t> pool, Ints starts, Ints places,
             std::span<const float> weights) {
    require(weights.empty() || weights.size() == places.size(), "there are ", weights.size(),
            " weights for ", places.size(), " n-grams");
    nodes_.resize(words_.size() + numbers_.size());
    size_t done = 0;
    for (size_t length = 1; length <= starts.size(); ++length) {
      const auto begin = static_cast<size_t>(starts[length - 1]);
      const auto end = length < starts.size() ? static_cast<size_t>(starts[length]) : pool.size();
      require(begin <= end && end <= pool.size() && (end - begin) % length == 0 &&
                  (end - begin) / length <= places.size() - done,
              "the attributes \"ngram_counts\" and \"ngram_indexes\" do not fit the pool");
      for (size_t first = begin; first < end; first += length, ++done) {
        uint32_t node = pool[first];
        for (const uint32_t next : pool.subspan(first + 1, length - 1)) {
          node = children_.emplace(edge(node, next), nodes_.size()).first->second;
          if (node == nodes_.size()) nodes_.emplace_back();
        }
        nodes_[node] = {places[done], weights.empty() ? 1 : weights[done]};
      }
    }
  }

  template <class Table, class Key>
  static uint32_t look_up(const Table& table, const Key& key) {
    const auto found = table.find(key);
    return found == table.end() ? none : found->second;
  }

  uint32_t token(Tensor x, int64_t index) const {
    if (x.dtype() == DType::string) return look_up(words_, view_of(x.data<GraftString>()[index]));
    return look_up(numbers_, x.at<int64_t>(index));
  }

  void count(std::span<const uint32_t> tokens, float* y) const {
    const auto found = [&](uint32_t node, int64_t length) {
      const auto [place, weight] = nodes_[node];
      if (place < 0 || length < shortest_) return;
      y[place] = mode_ == Mode::idf ? weight : y[place] + weight;
    };
    const int64_t size = std::ssize(tokens);
    for (int64_t first = 0; first < size; ++first) {
      if (tokens[first] == none) continue;
      found(tokens[first], 1);
      for (int64_t step = 1; step - 1 <= most_skipped_ && first + step < size; ++step) {
        uint32_t node = tokens[first];
        for (int64_t i = first + step, length = 2; i < size && length <= longest_; i += step) {
          node = look_up(children_, edge(node, tokens[i]));
          if (node == none) break;
          found(node, length++);
        }
      }
    }
  }

  Mode mode_;
  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  std::unordered_map<std::string, uint32_t, TextHash, std::equal_to<>> words_;
  std::unordered_map<int64_t, uint32_t> numbers_;
  std::unordered_map<uint64_t, uint32_t> children_;
  std::vector<NGram> nodes_;
};

}  // namespace

void add_text_kernels(KernelTable& table) {
  table["StringConcat"] = {[](Node) { return Kernel::of(concatenate); }};
  table["StringSplit"] = {compile_split};
  table["StringNormalizer"] = {[](Node node) { return Kernel::of(Normalizer(node)); }};
  table["RegexFullMatch"] = {compile_regex_full_match};
  table["TfIdfVectorizer"] = {[](Node node) { return Kernel::of(NGrams(node)); }};
}

}  // namespace graft::generic::special
