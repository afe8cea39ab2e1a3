#include "cli/model_flags.h"

#include "base/error.h"
#include "formats/convert.h"
#include "hub/hub.h"

namespace hearth {
namespace {

using Flags = std::vector<Command::Flag>;

Flags joined(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

size_t cache_bits(std::string_view flag, const std::string& type) {
  if (type == "f16" || type == "bf16") return 16;
  if (type == "q8_0") return 8;
  if (type == "q4_0") return 4;
  fail("{} must be f16, bf16, q8_0 or q4_0, not '{}'", flag, type);
}

ResolvedModel resolve(const ModelFlags& flags, bool weights) {
  if (flags.model && flags.repository) fail("-m and -hf both name a model; give one of them");
  if (!flags.file.empty() && !flags.model && !flags.repository) fail("-hff needs a repository; add -hf");
  return resolve_model({.name = flags.model.value_or(flags.repository.value_or(kDefaultModel)),
                        .hub_only = !flags.model || !flags.file.empty(),
                        .file = flags.file,
                        .token = flags.token,
                        .offline = flags.offline,
                        .weights = weights});
}

}  // namespace

Flags ModelFlags::source_flags(const Flags& more) {
  return joined(
      {{"-m,--model", &model, "GGUF file, checkpoint folder, or owner/repo[:quant] on Hugging Face"},
       {"-hf,-hfr,--hf-repo", &repository, "owner/repo[:quant], never read as a path"},
       {"-hff,--hf-file", &file, "Exact GGUF file in the repository"},
       {"-hft,--hf-token", &token, "Hugging Face token (default: HF_TOKEN)"},
       {"--offline", &offline, "Use only models that are in the cache"}},
      more);
}

Flags ModelFlags::type_flags(const Flags& more) {
  return joined(
      {{"--quant", &quant, "Quantize float weights while loading, for example to Q8_0"},
       {"-ctk,--cache-type-k", &key_type, "Cached keys: f16 or bf16 (16 bits, the default), q8_0 or q4_0"},
       {"-ctv,--cache-type-v", &value_type, "Cached values, likewise"}},
      more);
}

Flags ModelFlags::engine_flags(const Flags& more) {
  return source_flags(type_flags(
      joined({{"-t,--threads", &threads, "Threads (default: all cores)"},
              {"-c,--ctx-size", &context, "Context in tokens (default: the trained length, shrunk to fit)"}},
             more)));
}

OpenedModel ModelFlags::open() const {
  if (threads < -1) fail("-t must be a number of threads, or -1 for all cores, not {}", threads);
  if (context < 0) fail("-c must be a number of tokens, or 0 for the trained length, not {}", context);
  EngineOptions options;
  options.threads = threads < 0 ? 0 : threads;
  options.context = context;
  options.key_bits = cache_bits("-ctk", key_type);
  options.value_bits = cache_bits("-ctv", value_type);
  if (!quant.empty()) options.quant = quant_from_name(quant);

  const ResolvedModel resolved = resolve(*this, true);
  if (!options.quant) options.quant = resolved.quant;
  return {open_model(resolved.path), options};
}

ModelFiles ModelFlags::open_vocabulary() const { return open_model(resolve(*this, false).path); }

SamplingOptions ModelFlags::sampling(const ModelFiles& files) const {
  // The default model's files recommend nothing. These values are from its model card.
  return is_default() ? SamplingOptions{.top_p = 0.9, .temperature = 0.2} : model_sampling(files);
}

Pooling pooling_named(const std::string& name) {
  if (name.empty()) return Pooling::None;
  if (name == "mean") return Pooling::Mean;
  if (name == "cls") return Pooling::First;
  if (name == "last") return Pooling::Last;
  if (name == "rank") return Pooling::Rank;
  fail("--pooling must be mean, cls, last or rank, not '{:.40}'", name);
}

}  // namespace hearth
