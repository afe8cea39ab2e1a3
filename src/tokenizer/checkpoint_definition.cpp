#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "tokenizer/pipeline_json.h"

namespace hearth::tokenizer {
namespace {

namespace fs = std::filesystem;

const std::string& text_of(const Json& value) { return value.get_ref<const std::string&>(); }

// Hugging Face reads a decimal as its digits divided by a power of ten, which can be one bit off. That bit
// decides between segmentations whose scores are otherwise equal, such as those of a row of dashes.
double as_hugging_face_reads(double score) {
  std::string digits = fmt::format("{}", score);
  const size_t point = digits.find('.');
  if (point == std::string::npos || digits.find('e') != std::string::npos) return score;
  digits.erase(point, 1);
  return static_cast<double>(std::stoll(digits)) / std::pow(10.0, static_cast<double>(digits.size() - point));
}

class Reader {
 public:
  explicit Reader(fs::path folder) : folder_(std::move(folder)) {
    result_.storage = std::make_unique<std::pmr::monotonic_buffer_resource>();
  }

  Definition read() && {
    const fs::path path = folder_ / "tokenizer.json";
    // The two long lists go straight into their tables, and never into a tree of JSON values.
    const std::vector<JsonDrain> drains = {
        {{"model", "vocab"}, [this](std::string_view name, const Json& item) { add_entry(name, item); }},
        {{"model", "merges"}, [this](std::string_view /*name*/, const Json& item) { add_merge(item); }}};
    const Json file = parse_json(MappedFile(path).bytes(), "tokenizer.json", drains);
    const Json settings = optional_file("tokenizer_config.json");
    if (result_.tokens.empty()) fail("it has no vocabulary");

    read_pipeline(file, result_);
    for (const Json& entry : member(file, "added_tokens")) add_token(entry.at("id"), entry);
    for (const auto& [id, entry] : member(settings, "added_tokens_decoder").items()) {
      const Json token = parse_json(id, "a key of added_tokens_decoder");
      if (token >= result_.tokens.size()) add_token(token, entry);
    }
    read_model(file.at("model"));
    for (const Json* stage : stages(member(file, "post_processor"))) read_frames(*stage);
    read_specials(settings);
    complete_end_tokens(result_);
    return std::move(result_);
  }

 private:
  Json optional_file(std::string_view name) const {
    return fs::exists(folder_ / name) ? read_json_file(folder_ / name) : Json();
  }

  std::string_view keep(std::string_view text) const {
    auto* copy = static_cast<char*>(result_.storage->allocate(text.size() + 1, 1));
    return {copy, text.copy(copy, text.size())};
  }

  Token set_token(const Json& id, std::string_view spelling, TokenKind kind) {
    if (!id.is_number_unsigned() || id >= limits::kVocabulary) {
      fail("the token '{:.100}' has the id {:.20}; ids must be below {}", spelling, id.dump(),
           limits::kVocabulary);
    }
    const auto token = id.get<size_t>();
    if (token >= result_.tokens.size()) {
      result_.tokens.resize(token + 1);
      result_.kinds.resize(token + 1, TokenKind::Unused);
    }
    result_.tokens[token] = keep(spelling);
    result_.kinds[token] = kind;
    return static_cast<Token>(token);
  }

  // "spelling": id, or for Unigram ["spelling", score].
  void add_entry(std::string_view name, const Json& item) {
    if (item.is_array()) {
      set_token(result_.scores.size(), text_of(item.at(0)), TokenKind::Ordinary);
      result_.scores.push_back(as_hugging_face_reads(item.at(1).get<double>()));
    } else {
      set_token(item, name, TokenKind::Ordinary);
    }
  }

  void add_merge(const Json& item) {
    if (item.is_string()) {
      result_.merges.push_back(MergeRule::from_line(keep(text_of(item))));
      return;
    }
    const std::string& left = text_of(item.at(0));
    const std::string& right = text_of(item.at(1));
    result_.merges.push_back({keep(left + ' ' + right).data(), static_cast<uint32_t>(left.size()),
                              static_cast<uint32_t>(right.size())});
  }

  void add_token(const Json& id, const Json& entry) {
    const bool control = entry.value("special", false);
    const TokenKind kind = control ? TokenKind::Control : TokenKind::Added;
    result_.added.push_back({.token = set_token(id, text_of(entry.at("content")), kind),
                             .strips_left = entry.value("lstrip", false),
                             .strips_right = entry.value("rstrip", false),
                             .whole_word = entry.value("single_word", false),
                             .normalized = entry.value("normalized", !control)});
  }

  Token checked(const Json& id, std::string_view name) const {
    if (id.is_number_unsigned() && id < result_.tokens.size()) return id.get<Token>();
    fail("{} is {:.20}, but the vocabulary has only {} tokens", name, id.dump(), result_.tokens.size());
  }

  // A token given as its spelling, or as an object with that as its content.
  std::optional<Token> named(const Json& value) const {
    const Json& spelling = value.is_object() ? member(value, "content") : value;
    if (!spelling.is_string()) return std::nullopt;
    const auto found = std::ranges::find(result_.tokens, text_of(spelling));
    if (found == result_.tokens.end()) return std::nullopt;
    return static_cast<Token>(found - result_.tokens.begin());
  }

  void read_model(const Json& model) {
    const Json& prefix = member(model, "continuing_subword_prefix");
    const Json& suffix = member(model, "end_of_word_suffix");
    std::string type = result_.scores.empty() ? "WordPiece" : "Unigram";  // old files do not say
    type = model.value("type", model.contains("merges") ? "BPE" : type);
    result_.unknown = named(member(model, "unk_token")).value_or(kNoToken);
    if (type == "Unigram") {
      result_.algorithm = Algorithm::Unigram;
      result_.scores.resize(result_.tokens.size());
      if (!member(model, "unk_id").is_null()) result_.unknown = checked(model["unk_id"], "unk_id");
    } else if (type == "WordPiece" && prefix == "##") {
      result_.algorithm = Algorithm::WordPiece;
      result_.spelling = Spelling::Hashes;
      result_.adds_space_prefix = true;
      result_.longest_word = model.value("max_input_chars_per_word", result_.longest_word);
    } else if (type == "BPE" && (prefix.is_null() || text_of(prefix).empty()) &&
               (suffix.is_null() || text_of(suffix).empty())) {
      result_.scores.clear();
      result_.fuses_unknown = model.value("fuse_unk", false);
      result_.prefers_whole_words = model.value("ignore_merges", false);
    } else {
      fail("its {:.50} model is not supported; BPE without affixes, Unigram and WordPiece with '##' are",
           type);
    }
    if (!model.value("byte_fallback", false)) return;
    for (size_t token = 0; token < result_.tokens.size(); ++token) {
      const std::string_view spelling = result_.tokens[token];
      if (spelling.size() == 6 && spelling.starts_with("<0x") &&
          result_.kinds[token] == TokenKind::Ordinary) {
        result_.kinds[token] = TokenKind::Byte;
      }
    }
  }

  Frame read_template(const Json& items, const Json& special_tokens) const {
    Frame frame;
    const auto texts =
        std::ranges::count_if(items, [](const Json& item) { return item.contains("Sequence"); });
    std::vector<Token>* part = &frame.before;
    for (const Json& item : items) {
      if (item.contains("Sequence")) {
        part = part == &frame.before && texts > 1 ? &frame.between : &frame.after;
        frame.second_segment = item["Sequence"].value("type_id", uint8_t{0});
        continue;
      }
      const Json& special = item.at("SpecialToken");
      for (const Json& id : special_tokens.at(text_of(special.at("id"))).at("ids")) {
        part->push_back(checked(id, "an id of the post_processor"));
      }
      if (part == &frame.between && special.value("type_id", 0) == 0) frame.between_in_first = part->size();
    }
    return frame;
  }

  void read_frames(const Json& stage) {
    Specials& specials = result_.specials;
    const std::string& type = text_of(stage.at("type"));
    if (type == "TemplateProcessing") {
      specials.single = read_template(stage.at("single"), stage.at("special_tokens"));
      specials.pair = read_template(stage.at("pair"), stage.at("special_tokens"));
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const bool is_bert = type == "BertProcessing";
      const Token separator = checked(stage.at("sep").at(1), "the id of sep");
      specials.single.before = {checked(stage.at("cls").at(1), "the id of cls")};
      specials.single.after = {separator};
      specials.pair = specials.single;
      specials.pair.between.assign(is_bert ? 1 : 2, separator);
      specials.pair.between_in_first = 1;
      specials.pair.second_segment = is_bert ? 1 : 0;
    } else if (type != "ByteLevel") {
      fail("its post-processor {:.50} is not supported", type);
    }
  }

  void read_specials(const Json& settings) {
    Specials& specials = result_.specials;
    for (const Json& names : {settings, optional_file("special_tokens_map.json")}) {
      if (!specials.bos) specials.bos = named(member(names, "bos_token"));
      if (!specials.eos) specials.eos = named(member(names, "eos_token"));
    }
    for (const Json& config : {optional_file("generation_config.json"), optional_file("config.json")}) {
      const Json& bos = member(config, "bos_token_id");
      if (!specials.bos && bos.is_number_unsigned() && bos < result_.tokens.size())
        specials.bos = bos.get<Token>();
      for (const Json& id : member(config, "eos_token_id")) {  // one id or a list
        if (id >= 0) specials.ends.push_back(checked(id, "eos_token_id"));
      }
    }
    if (!specials.eos && !specials.ends.empty()) specials.eos = specials.ends.front();
    if (!specials.bos && !specials.single.before.empty()) specials.bos = specials.single.before.front();
    if (!specials.eos && !specials.single.after.empty()) specials.eos = specials.single.after.back();

    const auto obey = [&](const char* name, std::optional<Token> token, std::vector<Token>& part) {
      if (member(settings, name) == false) part.clear();
      if (member(settings, name) == true && token && part.empty()) part = {*token};
    };
    obey("add_bos_token", specials.bos, specials.single.before);
    obey("add_eos_token", specials.eos, specials.single.after);
  }

  fs::path folder_;
  Definition result_;
};

}  // namespace

Definition read_checkpoint_definition(const fs::path& folder) {
  if (!fs::exists(folder / "tokenizer.json")) {
    fail("{} has no vocabulary: it lacks tokenizer.json; download that file, or use a GGUF", folder.string());
  }
  try {
    return Reader(folder).read();
  } catch (const Error& error) {
    fail("cannot load the tokenizer of {}: {}", folder.string(), error.what());
  } catch (const Json::exception& error) {
    fail("the tokenizer's JSON files in {} are damaged: {:.200}", folder.string(), error.what());
  }
}

}  // namespace hearth::tokenizer
