// BERT and RoBERTa: encoders that embed a text, or score a pair of texts.
#include "base/error.h"
#include "models/architectures.h"

namespace hearth {
namespace {

constexpr std::string_view kDefaults =
    R"({"layer_norm_eps": 1e-12, "max_position_embeddings": 512, "pad_token_id": 1})";

constexpr TensorName kNames[] = {
    {"token_embd", "embeddings.word_embeddings"},
    {"position_embd", "embeddings.position_embeddings"},
    {"token_types", "embeddings.token_type_embeddings"},
    {"token_embd_norm", "embeddings.LayerNorm"},
    {"blk.#.attn_q", "encoder.layer.#.attention.self.query"},
    {"blk.#.attn_k", "encoder.layer.#.attention.self.key"},
    {"blk.#.attn_v", "encoder.layer.#.attention.self.value"},
    {"blk.#.attn_output", "encoder.layer.#.attention.output.dense"},
    {"blk.#.attn_output_norm", "encoder.layer.#.attention.output.LayerNorm"},
    {"blk.#.ffn_up", "encoder.layer.#.intermediate.dense"},
    {"blk.#.ffn_down", "encoder.layer.#.output.dense"},
    {"blk.#.layer_output_norm", "encoder.layer.#.output.LayerNorm"},
    {"cls", "pooler.dense|classifier.dense"},
    {"cls.output", "classifier|classifier.out_proj"},
};

// What a checkpoint has for its training tasks alone.
constexpr std::string_view kTrainingParts[] = {"pooler", "lm_head", "cls.predictions", "cls.seq_relationship",
                                               "embeddings.position_ids"};

void embed(Builder& model) {
  model.embed_tokens();
  // RoBERTa counts positions from after the padding token's id. Converting it to GGUF drops the rows before.
  const bool skips = model.is_checkpoint && model.settings.architecture() != "bert";
  model.embed_positions(skips ? model.settings.count({"", "pad_token_id"}, 0, limits::kVocabulary) + 1 : 0);
  if (model.weights.has("token_types.weight")) {
    // If it has one row, both texts of a pair get that.
    const size_t rows = model.weights.rows("token_types.weight");
    const Matrix table = select_rows(model.weights.matrix("token_types.weight", rows, model.width),
                                     {0, 2, rows > 1 ? 1U : 0U});
    model.plan.add(Embed{model.plan.add(table), model.residual, Embed::Index::BySegment, 1, Combine::Add});
  }
  model.plan.add(Normalize{model.residual, model.residual, model.norm("token_embd_norm", model.width)});
}

// score = cls.output(tanh(cls(the first token's state)))
void rank_head(Builder& model) {
  if (!model.weights.has("cls.output.weight"))
    fail("the model has no classifier, so it cannot rank documents");
  if (const size_t labels = model.weights.rows("cls.output.weight"); labels != 1) {
    fail("the model's classifier has {} labels; only rerankers, which have one, are supported", labels);
  }
  Buffer input = model.residual;
  if (model.weights.has("cls.weight")) {
    input = model.plan.buffer("hidden", model.width);
    model.plan.add(
        Product{model.residual, {}, {model.projection("cls", model.residual, input, Activation::Tanh)}});
  }
  model.plan.result = model.plan.buffer("result", 1);
  model.plan.add(Product{input, {}, {model.projection("cls.output", input, model.plan.result)}});
}

void build(Builder& model) {
  model.settings.choice({"", "position_embedding_type"}, {"absolute"});
  model.settings.require({"", "is_decoder"}, 0);
  for (const std::string_view part : kTrainingParts) model.weights.ignore(part);
  model.is_encoder = true;
  if (model.pooling == Pooling::None) model.pooling = Pooling::Mean;  // as sentence-transformers assumes
  model.centered_norms = true;
  model.mixer_norms = {.sum = "attn_output_norm"};
  model.feed_forward_norms = {.sum = "layer_output_norm"};

  embed(model);
  // No later step reads an input's keys and values, so each layer overwrites those of the one before.
  const size_t cache = model.add_cache();
  for (model.layer = 0; model.layer < model.layers; ++model.layer) {
    model.attention(model.attention_over(cache));
    model.feed_forward(model.activation(Activation::GeluErf));
  }
  if (model.pooling == Pooling::Rank) return rank_head(model);
  for (const char* head : {"cls", "cls.output"}) model.weights.ignore(head);
  model.plan.result = model.plan.buffer("result", model.width);
  model.plan.add(Normalize{model.residual, model.plan.result, {}});
}

}  // namespace

const Architecture kBert = {"bert", {"bert", "roberta", "xlm-roberta"}, build, kDefaults, kNames};

}  // namespace hearth
