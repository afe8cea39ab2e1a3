#include "cli/reply_flags.h"

#include <charconv>
#include <random>

#include "base/error.h"
#include "base/file.h"

namespace hearth {
namespace {

// "15043+1.5" or "15043-inf".
LogitBias parse_bias(const std::string& text) {
  LogitBias parsed;
  const char* end = text.data() + text.size();
  const auto [sign, token_error] = std::from_chars(text.data(), end, parsed.token);
  if (token_error == std::errc() && (*sign == '+' || *sign == '-')) {
    const auto [rest, bias_error] = std::from_chars(*sign == '+' ? sign + 1 : sign, end, parsed.bias);
    if (bias_error == std::errc() && rest == end) return parsed;
  }
  fail("--logit-bias takes a token id and a signed number, such as 15043+1 or 15043-inf, not '{}'", text);
}

Constraint read_constraint(const ReplyFlags& flags) {
  std::vector<Constraint> given;
  if (flags.json_schema) given.push_back({Constraint::Kind::JsonSchema, *flags.json_schema});
  if (flags.json_schema_file)
    given.push_back({Constraint::Kind::JsonSchema, read_text_file(*flags.json_schema_file)});
  if (flags.grammar) given.push_back({Constraint::Kind::Gbnf, *flags.grammar});
  if (flags.grammar_file) given.push_back({Constraint::Kind::Gbnf, read_text_file(*flags.grammar_file)});
  if (given.size() > 1) fail("give only one of -j, --json-schema-file, --grammar and --grammar-file");
  return given.empty() ? Constraint() : given[0];
}

}  // namespace

std::vector<Command::Flag> ReplyFlags::flags() {
  return {
      {"-n,--predict,--n-predict", &max_tokens, "Most tokens in a reply (default: no limit)"},
      {"-s,--seed", &seed, "Seed of the random draws (default: a new one)"},
      {"--temp,--temperature", &temperature, "0 takes the likeliest token (default: the model's, or 0.8)"},
      {"--top-k", &top_k, "Keep this many tokens; 0 is off (default: the model's, or 40)"},
      {"--top-p", &top_p, "Keep this share of the probability; 1 is off (default: the model's, or 0.95)"},
      {"--min-p", &min_p,
       "Least probability, relative to the best; 0 is off (default: the model's, or 0.05)"},
      {"--repeat-penalty", &repeat_penalty, "Divides recent tokens' logits (default: the model's, or 1)"},
      {"--repeat-last-n", &repeat_last_n, "Tokens that count as recent; -1 is all (default: 64)"},
      {"--presence-penalty", &presence_penalty, "Subtracted from recent tokens' logits (default: 0)"},
      {"--frequency-penalty", &frequency_penalty, "The same, for each time they came (default: 0)"},
      {"-l,--logit-bias", &logit_bias, "ID+BIAS, ID-BIAS or ID-inf; may be repeated"},
      {"-r,--stop,--reverse-prompt", &stop_strings, "End the reply before this text; may be repeated"},
      {"--ignore-eos", &ignore_eos, "Never draw a token that ends the reply"},
      {"-j,--json-schema", &json_schema, "A JSON Schema that the answer has to match"},
      {"-jf,--json-schema-file", &json_schema_file, "The same, from a file"},
      {"--grammar", &grammar, "A GBNF grammar that the answer has to match"},
      {"--grammar-file", &grammar_file, "The same, from a file"},
  };
}

Request ReplyFlags::options(SamplingOptions defaults) const {
  Request options{.sampling = std::move(defaults), .stop_strings = stop_strings, .ignore_eos = ignore_eos};
  // llama.cpp's -2, "until the context is full", is what no limit means here.
  if (max_tokens < -2) fail("-n must be a number of tokens, or -1 for no limit, not {}", max_tokens);
  if (max_tokens >= 0) options.max_tokens = max_tokens;

  SamplingOptions& sampling = options.sampling;
  sampling.seed = seed == -1 ? std::random_device()() : seed;
  sampling.temperature = temperature.value_or(sampling.temperature);
  sampling.top_k = top_k.value_or(sampling.top_k);
  sampling.top_p = top_p.value_or(sampling.top_p);
  sampling.min_p = min_p.value_or(sampling.min_p);
  sampling.repeat_penalty = repeat_penalty.value_or(sampling.repeat_penalty);
  sampling.repeat_last_n = repeat_last_n.value_or(sampling.repeat_last_n);
  sampling.presence_penalty = presence_penalty.value_or(sampling.presence_penalty);
  sampling.frequency_penalty = frequency_penalty.value_or(sampling.frequency_penalty);
  for (const std::string& text : logit_bias) sampling.logit_bias.push_back(parse_bias(text));
  if (!constraint) constraint = read_constraint(*this);
  options.constraint = *constraint;
  return options;
}

}  // namespace hearth
