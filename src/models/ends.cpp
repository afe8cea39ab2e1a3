// The two ends of a model: tokens in, results out.
#include "base/error.h"
#include "models/builder.h"

namespace hearth {
namespace {

constexpr Key kTiedOutput = {"", "tie_word_embeddings"};
constexpr Key kLogitCap = {"final_logit_softcapping", "final_logit_softcapping"};

}  // namespace

void Builder::embed_tokens(float scale) {
  vocabulary = weights.rows("token_embd.weight");
  if (vocabulary > limits::kVocabulary) {
    fail("the vocabulary has {} tokens, over the limit of {}", vocabulary, limits::kVocabulary);
  }
  plan.add(Embed{.table = plan.add(weights.matrix("token_embd.weight", vocabulary, width)),
                 .output = residual,
                 .scale = scale});
}

void Builder::embed_positions(size_t skipped) {
  const Matrix table = weights.matrix("position_embd.weight", trained_context, width);
  if (skipped >= trained_context) fail("the model's table of positions has only {} rows", trained_context);
  trained_context -= skipped;
  has_position_table = true;
  plan.add(Embed{plan.add(select_rows(table, {skipped, trained_context})), residual, Embed::Index::ByPosition,
                 1, Combine::Add});
}

void Builder::output_head() {
  Norm last_norm = norm("output_norm", width);
  if (pooling != Pooling::None && pooling != Pooling::Rank) {
    weights.ignore("output");
    plan.result = plan.buffer("result", width);
    return plan.add(Normalize{residual, plan.result, last_norm});
  }
  if (weights.has("cls.output.weight")) {
    // One score, or the logits of "yes" and "no".
    weights.ignore("output");
    plan.result =
        plan.buffer("result", std::min<size_t>(weights.rows("cls.output.weight"), is_checkpoint ? 1 : 2));
    const Linear classifier{weights.matrix("cls.output.weight", plan.result.width, width)};
    return plan.add(Product{residual, last_norm, {projection(classifier, plan.result)}});
  }

  // A GGUF says that the two are tied only by lacking the tensor.
  const bool tied = !weights.has("output.weight") && settings.flag(kTiedOutput, true);
  plan.result = plan.buffer("result", vocabulary);
  Projection logits = projection(tied ? "token_embd" : "output", residual, plan.result);
  if (const float cap = settings.real(kLogitCap, 0); cap != 0) {
    // cap * tanh(logits / cap)
    for (std::vector<float>* values : {&last_norm.weight, &last_norm.bias, &logits.bias}) {
      for (float& value : *values) value /= cap;
    }
    logits.activation = Activation::Tanh;
    logits.scale = cap;
  }
  plan.add(Product{residual, last_norm, {logits}});
}

}  // namespace hearth
