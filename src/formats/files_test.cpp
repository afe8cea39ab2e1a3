#include "support/files.h"
#include "base/limits.h"
#include "formats/gguf.h"
#include "formats/model_files.h"
#include "formats/safetensors.h"
#include "support/gguf_builder.h"

namespace hearth {
namespace {

using enum ValueType;
using testing::bytes_of;
using ::testing::ElementsAre;
using testing::FailsWith;
using testing::GgufBuilder;
using testing::TemporaryFolder;

void expect_refusal(std::string_view bytes, const std::string& words) {
  EXPECT_THAT([&] { parse_gguf(bytes); }, FailsWith(words));
}

void expect_refusal(const GgufBuilder& builder, const std::string& words) {
  expect_refusal(builder.build(), words);
}

void expect_no_model(const std::filesystem::path& path, const std::string& words) {
  EXPECT_THAT([&] { open_model(path); }, FailsWith(words));
}

std::string header(uint64_t tensors, uint64_t keys) {
  return "GGUF" + bytes_of(uint32_t{3}) + bytes_of(tensors) + bytes_of(keys);
}

GgufBuilder small_model() {
  GgufBuilder builder;
  builder.text("name", "tiny").array<std::string>("words", String, {"a", "", "bc"});
  builder.tensor("first", {3, 2}, std::string(24, 'f'));
  return builder.tensor("second", {32}, std::string(34, 's'), TensorType::Q8_0);
}

TEST(Gguf, ReadsVersionsTwoAndThree) {
  for (const uint32_t version : {2, 3}) {
    const std::string bytes = small_model().build(version);
    const Gguf file = parse_gguf(bytes);
    EXPECT_EQ(file.metadata.text("name"), "tiny");
    EXPECT_THAT(file.metadata.texts("words"), ElementsAre("a", "", "bc"));
    EXPECT_THAT(file.tensors.at("first").shape, ElementsAre(3, 2));
    EXPECT_EQ(file.tensors.at("first").rows(), 2);
    EXPECT_EQ(file.tensors.at("second").type, TensorType::Q8_0);
    EXPECT_EQ(file.tensors.at("second").bytes, std::string(34, 's'));
  }
}

TEST(Gguf, ReadsEveryValueTypeAsTheGgufPackageWritesIt) {
  const ModelFiles files = open_model(testing::fixture("fuzz/gguf/every_type.gguf"));
  for (const std::string key :
       {"UINT8", "INT8", "UINT16", "INT16", "UINT32", "INT32", "UINT64", "INT64", "BOOL"}) {
    EXPECT_EQ(files.metadata.integer(key), 1) << key;
    EXPECT_THAT(files.metadata.integers(key + "s"), ElementsAre(1, 1)) << key;
  }
  for (const std::string key : {"FLOAT32", "FLOAT64", "INT16"}) {
    EXPECT_EQ(files.metadata.real(key), 1) << key;
    EXPECT_THAT(files.metadata.reals(key + "s"), ElementsAre(1, 1)) << key;
  }
  EXPECT_EQ(files.metadata.bytes("UINT8s"), "\1\1");
  EXPECT_THAT(files.tensors.at("floats").shape, ElementsAre(3, 2));
  EXPECT_EQ(files.tensors.at("blocks").values(), 32);
}

TEST(Gguf, FollowsTheAlignment) {
  GgufBuilder builder;
  builder.alignment = 256;
  builder.integer("general.alignment", 256).tensor("a", {1}, "aaaa").tensor("b", {1}, "bbbb");
  const std::string bytes = builder.build();
  EXPECT_EQ(parse_gguf(bytes).tensors.at("b").bytes, "bbbb");
  for (const int64_t wrong : {0, 24, -32})
    expect_refusal(builder.integer("general.alignment", wrong), "alignment");
  expect_refusal(builder.text("general.alignment", "32"), "general.alignment has type string");
}

TEST(Metadata, KeepsSignsAndNamesKeysThatDoNotFit) {
  GgufBuilder builder = small_model();
  builder.array<int8_t>("i8", I8, {-1}).array<uint8_t>("u8", U8, {255}).array<int16_t>("i16", I16, {-2});
  builder.array<int32_t>("i32", I32, {-3}).array<uint32_t>("u32", U32, {4'000'000'000}).integer("zero", 0);
  const std::string bytes = builder.raw("real", bytes_of(F32) + bytes_of(0.5F)).build();
  const Metadata metadata = parse_gguf(bytes).metadata;
  const std::map<std::string, int64_t> values = {
      {"i8", -1}, {"u8", 255}, {"i16", -2}, {"i32", -3}, {"u32", 4'000'000'000}};
  for (const auto& [key, value] : values) EXPECT_THAT(metadata.integers(key), ElementsAre(value));

  EXPECT_EQ(metadata.integer("absent", 7), 7);
  EXPECT_EQ(metadata.real("real", 7), 0.5);
  EXPECT_EQ(metadata.text("absent", "usual"), "usual");
  EXPECT_FALSE(metadata.flag("zero", true));
  EXPECT_TRUE(metadata.is_array("words") && !metadata.is_array("name") && !metadata.is_array("absent"));
  EXPECT_THAT([&] { metadata.integer("absent"); }, FailsWith("lacks the key absent"));
  EXPECT_THAT([&] { metadata.integer("real", 7); },
              FailsWith("real has type number, but must have type integer"));
  EXPECT_THAT([&] { metadata.text("words"); }, FailsWith("has type string array"));
  EXPECT_THAT([&] { metadata.texts("name"); }, FailsWith("must have type string array"));
  EXPECT_THAT([&] { metadata.bytes("i16"); }, FailsWith("i16 must be an array of bytes"));
}

TEST(Gguf, RefusesEveryTruncation) {
  const std::string bytes = small_model().build();
  for (size_t size = 1; size < bytes.size(); ++size) expect_refusal(bytes.substr(0, size), "truncated");
}

TEST(Gguf, NamesWhatAFileIsInstead) {
  expect_refusal("", "empty");
  expect_refusal("version https://git-lfs.github.com/spec/v1\n", "Git LFS");
  expect_refusal("\n<!DOCTYPE html><html>", "web page");
  expect_refusal("PK\3\4 an archive", "not a GGUF");
  expect_refusal(small_model().build(1), "version 1");
  expect_refusal(small_model().build(4), "version 4");
  expect_refusal(small_model().build(0x03000000), "big-endian");
}

TEST(Gguf, RefusesDamagedKeys) {
  expect_refusal(GgufBuilder().raw("odd", bytes_of(uint32_t{13})), "odd has the unsupported value type 13");
  expect_refusal(GgufBuilder().array("nested", Array, 0, ""), "nested has the unsupported value type");
  const std::string entry = GgufBuilder::encode("again") + bytes_of(U8) + "1";
  expect_refusal(header(0, 2) + entry + entry, "'again' appears twice");
}

TEST(Gguf, RefusesDamagedTensors) {
  const auto with = [](const std::vector<uint64_t>& shape, TensorType type = TensorType::F32) {
    return GgufBuilder().tensor("t", shape, "1234", type).build();
  };
  EXPECT_EQ(parse_gguf(with({1, 1, 1, 1})).tensors.size(), 1);
  expect_refusal(with({1, 1, 1, 1, 1}), "t has 5 dimensions");
  expect_refusal(with({}), "t has 0 dimensions");
  expect_refusal(with({1, 0}), "length 0");
  expect_refusal(with({uint64_t{1} << 32, uint64_t{1} << 32}), "impossibly large");
  expect_refusal(with({2}), "t reaches past");
  expect_refusal(with({33}, TensorType::Q8_0), "multiple of 32");
  expect_refusal(with({1}, static_cast<TensorType>(200)), "unsupported type 200");
  expect_refusal(small_model().tensor("first", {1}, "1234"), "first appears twice");

  std::string wrapped = with({1});  // an offset that wraps round when the size is added
  wrapped.replace(wrapped.find('t') + 17, 8, bytes_of(~uint64_t{0}));
  expect_refusal(wrapped, "t reaches past");
}

TEST(Gguf, LimitsCounts) {
  GgufBuilder keys;
  for (size_t i = 0; i < limits::kGgufKeys; ++i) keys.integer(std::to_string(i), 0);
  EXPECT_EQ(parse_gguf(keys.build()).metadata.values().size(), limits::kGgufKeys);
  expect_refusal(header(0, limits::kGgufKeys + 1), "key count is 65537, over the limit of 65536");

  const auto array = [](size_t count) {
    return GgufBuilder().array("a", U8, count, std::string(count, 0)).build();
  };
  EXPECT_EQ(parse_gguf(array(limits::kGgufArray)).metadata.values().size(), 1);
  expect_refusal(array(limits::kGgufArray + 1), "array a is 16000001");

  expect_refusal(header(limits::kTensors, 0), "ends in its tensor table");
  expect_refusal(header(limits::kTensors + 1, 0), "tensor count is 1000001");
}

// A sparse file whose one key is an array of strings of these sizes.
std::filesystem::path write_strings(const TemporaryFolder& folder, const std::vector<size_t>& sizes) {
  auto path = folder.write("long.gguf", GgufBuilder().array("a", String, sizes.size(), "").build());
  for (const size_t size : sizes) {
    std::ofstream(path, std::ios::app) << bytes_of<uint64_t>(size);
    std::filesystem::resize_file(path, std::filesystem::file_size(path) + size);
  }
  return path;
}

TEST(Gguf, LimitsSizes) {
  constexpr size_t kMost = limits::kGgufString;
  const TemporaryFolder folder;
  expect_no_model(write_strings(folder, {kMost + 1}), "length of a string is 268435457");
  const size_t rest =
      limits::kGgufMetadata - std::filesystem::file_size(write_strings(folder, {kMost, kMost, kMost, 0}));
  EXPECT_EQ(open_model(write_strings(folder, {kMost, kMost, kMost, rest})).metadata.texts("a")[0].size(),
            kMost);
  expect_no_model(write_strings(folder, {kMost, kMost, kMost, rest + 1}), "size of the metadata");
}

GgufBuilder shard(int64_t index, const std::string& tensor, int64_t count = 2) {
  GgufBuilder builder;
  builder.integer("split.no", index).integer("split.count", count).integer("split.tensors.count", 2);
  return builder.text("name", tensor).tensor(tensor, {1}, tensor + "123");
}

TEST(ModelFiles, JoinsShardsFromAnyOfThem) {
  const TemporaryFolder folder;
  const auto first = folder.write("m-00001-of-00002.gguf", shard(0, "a").build());
  for (const auto& path : {first, folder.write("m-00002-of-00002.gguf", shard(1, "b").build())}) {
    const ModelFiles files = open_model(path);
    EXPECT_EQ(files.path, first);
    EXPECT_EQ(files.metadata.text("name"), "a");
    EXPECT_EQ(files.tensors.at("a").bytes, "a123");
    EXPECT_EQ(files.tensors.at("b").bytes, "b123");
  }
}

TEST(ModelFiles, RefusesShardsThatDoNotFit) {
  const TemporaryFolder folder;
  const auto first = folder.write("m-00001-of-00002.gguf", shard(0, "a").build());
  expect_no_model(first, "m-00002-of-00002.gguf is missing");
  const auto expect_with_second = [&](const std::string& bytes, const std::string& words) {
    folder.write("m-00002-of-00002.gguf", bytes);
    expect_no_model(first, words);
  };
  expect_with_second(shard(0, "b").build(), "is not shard 2");
  expect_with_second(shard(1, "a").build(), "tensor a is also in another shard");
  expect_with_second(shard(1, "b").tensor("c", {1}, "1234").build(), "hold 3 tensors, not 2");
  expect_with_second("GGUF", "m-00002-of-00002.gguf: the file is truncated");
  expect_no_model(folder.write("renamed.gguf", shard(0, "a").build()), "must end in -00001-of-00002.gguf");
  expect_no_model(folder.write("n-00001-of-04096.gguf", shard(0, "a", 4096).build()),
                  "00002-of-04096.gguf is missing");
  expect_no_model(folder.write("n-00001-of-04097.gguf", shard(0, "a", 4097).build()), "limit is 4096 shards");
}

std::string safetensors(const std::string& name, const std::string& entry = R"("F16","shape":[3,2])",
                        const std::string& offsets = "[2,14]") {
  const std::string text = R"({"__metadata__":{"format":"pt"},"mask":{"dtype":"BOOL"},")" + name +
                           R"(":{"dtype":)" + entry + R"(,"data_offsets":)" + offsets + "}}  ";
  return GgufBuilder::encode(text) + "..abcdefghijkl";
}

TEST(Safetensors, ReversesShapesAndLeavesOutMasks) {
  const std::string bytes = safetensors("w");
  const TensorTable tensors = parse_safetensors(bytes);
  ASSERT_EQ(tensors.size(), 1);
  EXPECT_EQ(tensors.at("w").type, TensorType::F16);
  EXPECT_THAT(tensors.at("w").shape, ElementsAre(2, 3));
  EXPECT_EQ(tensors.at("w").bytes, "abcdefghijkl");
  EXPECT_THAT(parse_safetensors(safetensors("w", R"("F32","shape":[])", "[0,4]")).at("w").shape,
              ElementsAre(1));
}

TEST(Safetensors, RefusesDamage) {
  const auto expect = [](const std::string& bytes, const std::string& words) {
    EXPECT_THAT([&] { parse_safetensors(bytes); }, FailsWith(words));
  };
  const std::string sound = safetensors("w");
  for (size_t size = 1; size < sound.size(); ++size) expect(sound.substr(0, size), "truncated");
  expect("", "empty");
  expect(GgufBuilder::encode("{"), "header is not valid JSON");
  expect(GgufBuilder::encode("[]"), "not a JSON object");
  expect(safetensors("w", R"("F8_E4M3","shape":[12])"), "unsupported type F8_E4M3");
  expect(safetensors("w", R"("F16","shape":[5])"), "do not match its shape");
  expect(safetensors("w", R"("F16","shape":[6])", "[14,2]"), "do not match its shape");
  expect(safetensors("w", R"("F16","shape":[6])", "[2]"), "tensor w is damaged");
  for (const std::string shape : {"[-6]", "[6.5]", "[1e300]", "6", R"(["6"])"}) {
    expect(safetensors("w", R"("F16","shape":)" + shape), "tensor w is damaged");
  }
}

TEST(ModelFiles, OpensCheckpoints) {
  const TemporaryFolder folder;
  EXPECT_TRUE(open_model(folder.path()).tensors.empty());
  folder.write("model.safetensors.index.json",
               R"({"weight_map":{"a":"1.safetensors","b":"../2.safetensors"}})");
  const auto first = folder.write("1.safetensors", safetensors("a"));
  expect_no_model(folder.path(), "2.safetensors is missing");
  folder.write("2.safetensors", safetensors("b"));  // a name in the index cannot lead out of the folder
  EXPECT_EQ(open_model(first).tensors.size(), 2);

  folder.write("model.safetensors.index.json", "{}");
  expect_no_model(folder.path(), "no weight_map");
  folder.write("model.safetensors.index.json", R"({"weight_map":{"a":1}})");
  expect_no_model(folder.path(), "must hold file names");
  folder.write("model.safetensors", safetensors("c"));
  const ModelFiles files = open_model(folder.path());
  EXPECT_TRUE(files.is_checkpoint && files.tensors.contains("c"));
}

}  // namespace
}  // namespace hearth
