// Mutates the text form, and the header of a .npy file, by tokens and by lines.
#include <graft/dtype.h>

#include <algorithm>
#include <cctype>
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

std::string replacement(const Token& token, std::string_view donor, Random& random) {
  std::vector<Token> gifts = tokens_of(donor);
  std::erase_if(gifts, [&](const Token& gift) { return gift.kind != token.kind; });
  const std::string_view gift = gifts.empty() ? token.text : pick(gifts, random).text;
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
    case Kind::line: return one_in(2, random) ? cat(token.text, gift) : cat(is_usual ? gift : "");
    default: return is_usual ? cat(gift) : cat(telling_integer(random));
  }
}

}  // namespace

std::string mutate_text(std::string_view input, std::string_view donor, Random& random) {
  const std::vector<Token> tokens = tokens_of(input);
  if (tokens.empty()) return mutate_bytes(input);
  const Token& token = pick(tokens, random);
  // Another graph's values would be undefined here.
  const std::string text = replacement(token, token.kind == Kind::value ? input : donor, random);
  return std::string(input).replace(token.text.data() - input.data(), token.text.size(), text);
}

}  // namespace graft::fuzz
