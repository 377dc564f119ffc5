// Mutates the text form, and the header of a .npy file, by tokens and by lines.
#include <graft/dtype.h>

#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include "harness.h"

namespace graft::fuzz {
namespace {

enum class Kind : uint8_t { number, value, op, type, word, line };

struct Token {
  Kind kind;
  std::string_view text;
};

Kind kind_of(std::string_view word) {
  const unsigned char first = word.front();
  if (std::isdigit(first) || first == '-') return Kind::number;
  if (first == '%') return Kind::value;
  if (std::isupper(first)) return Kind::op;
  return dtype_from_name(word) ? Kind::type : Kind::word;
}

std::vector<Token> tokens_of(std::string_view text) {
  const auto is_in_word = [](unsigned char c) {
    return std::isalnum(c) || c == '%' || c == '_' || c == '.' || c == '-';
  };
  std::vector<Token> tokens;
  for (auto at = text.begin(); (at = std::find_if(at, text.end(), is_in_word)) != text.end();) {
    const std::string_view word(at, std::find_if_not(at, text.end(), is_in_word));
    tokens.push_back({kind_of(word), word});
    at += word.size();
  }
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    tokens.push_back({Kind::line, text.substr(0, end + 1)});
    text.remove_prefix(end + 1);
  }
  return tokens;
}

// Empty if the text has none.
std::string_view pick_token(std::string_view text, Kind kind, Random& random) {
  std::vector<Token> tokens = tokens_of(text);
  std::erase_if(tokens, [&](const Token& token) { return token.kind != kind; });
  return tokens.empty() ? text.substr(0, 0) : pick(tokens, random).text;
}

// %v = A(...)  =>  %v_7 = A(...)  %v = B(%v_7, earlier values), where B is one of the donor's nodes
std::string with_node_after(std::string_view line, std::string_view earlier, std::string_view donor,
                            Random& random) {
  const std::string_view gift = pick_token(donor, Kind::line, random);
  const size_t equals = line.find(" = ");
  const size_t gift_equals = gift.find(" = ");
  if (equals == std::string_view::npos || gift_equals == std::string_view::npos) return cat(gift);
  const std::string renamed = cat(line.substr(0, equals), '_', random() % 100);
  std::string text = cat(renamed, line.substr(equals), line.substr(0, equals));
  auto copied = gift.begin() + gift_equals;
  bool is_first = true;
  for (const Token& token : tokens_of(gift.substr(gift_equals))) {
    if (token.kind != Kind::value) continue;
    text.append(copied, token.text.begin());
    const bool takes_it = std::exchange(is_first, false) || one_in(3, random);
    text += takes_it ? renamed : pick_token(earlier, Kind::value, random);
    copied = token.text.end();
  }
  return text.append(copied, gift.end());
}

std::string replacement(const Token& token, std::string_view earlier, std::string_view donor,
                        Random& random) {
  // No other values are defined here.
  const std::string_view gift =
      pick_token(token.kind == Kind::value ? earlier : donor, token.kind, random);
  const bool is_usual = !one_in(5, random);
  switch (token.kind) {
    case Kind::number: {
      constexpr std::string_view odd[] = {"n", "?", "0.5", "-0.0", "1e30", "nan", "inf", "-inf"};
      if (is_usual) return cat(telling_integer(random));
      if (one_in(2, random)) return cat(token.text, ',', telling_integer(random));
      return one_in(3, random) ? "" : cat(pick(odd, random));
    }
    case Kind::value: return is_usual ? cat(gift) : one_in(2, random) ? "_" : cat(gift, ',', gift);
    case Kind::type: return cat(is_usual ? pick(detail::dtypes, random).short_name : gift);
    case Kind::line:
      if (is_usual) return with_node_after(token.text, earlier, donor, random);
      return one_in(2, random) ? cat(token.text, gift) : "";
    default: return is_usual ? cat(gift) : cat(telling_integer(random));
  }
}

}  // namespace

std::string mutate_text(std::string_view input, std::string_view donor, Random& random) {
  const std::vector<Token> tokens = tokens_of(input);
  if (tokens.empty()) return mutate_bytes(input);
  const Token token = one_in(4, random) ? Token{Kind::line, pick_token(input, Kind::line, random)}
                                        : pick(tokens, random);
  const std::string_view earlier(input.begin(), token.text.begin());
  return cat(earlier, replacement(token, earlier, donor, random),
             std::string_view(token.text.end(), input.end()));
}

}  // namespace graft::fuzz
