#include "hub/selection.h"

#include <gmock/gmock.h>

// Downloads and the cache are tested against a mock hub, in tests/test_hub.py.
namespace hearth::hub {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Paths = std::vector<std::string>;

Paths files(const Paths& paths, const Wanted& wanted = {}) { return select_files(paths, wanted).files; }

TEST(Selection, PrefersTheWholeTag) {
  const Paths paths = {"m-BF16.gguf", "m-F16.gguf", "m-UD-Q4_K_M.gguf", "m-UD-Q5_K_M.gguf", "m.q5_k_m.gguf"};
  EXPECT_THAT(files(paths, {"f16"}), ElementsAre("m-F16.gguf"));
  EXPECT_THAT(files(paths, {"Q5_K_M"}), ElementsAre("m.q5_k_m.gguf"));
  EXPECT_THAT(files(paths, {"UD-Q5_K_M"}), ElementsAre("m-UD-Q5_K_M.gguf"));
  EXPECT_THAT(files(paths, {"Q4_K_M"}), ElementsAre("m-UD-Q4_K_M.gguf"));
  EXPECT_THAT(files(paths, {"Q5_K"}), IsEmpty());
  EXPECT_THAT(files({"m-BF16.gguf"}, {"F16"}), IsEmpty());
}

TEST(Selection, WithoutATagTakesQ4KMThenQ8ThenTheFirst) {
  EXPECT_THAT(files({"m-F16.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf"}), ElementsAre("m-Q4_K_M.gguf"));
  EXPECT_THAT(files({"m-F16.gguf", "m-Q8_0.gguf"}), ElementsAre("m-Q8_0.gguf"));
  EXPECT_THAT(files({"m-Q2_K.gguf", "m-F16.gguf"}), ElementsAre("m-F16.gguf"));
  EXPECT_TRUE(select_files({"m-Q4_K_M.gguf"}, {}).is_first_choice);
  EXPECT_FALSE(select_files({"m-Q8_0.gguf"}, {}).is_first_choice);
}

TEST(Selection, SkipsSideFilesUnlessNamed) {
  const Paths paths = {"a-mmproj-F16.gguf", "imatrix.gguf", "mtp-m-F16.gguf", "z-F16.gguf"};
  EXPECT_THAT(files(paths, {"F16"}), ElementsAre("z-F16.gguf"));
  EXPECT_THAT(files(paths, {"F16", "mtp-m-F16.gguf"}), ElementsAre("mtp-m-F16.gguf"));
  EXPECT_THAT(files({"m-MTP-Q8_0.gguf"}), ElementsAre("m-MTP-Q8_0.gguf"));
}

TEST(Selection, TakesAllShardsWithTheFirstInFront) {
  const Paths shards = {"Q6_K/m-00001-of-00002.gguf", "Q6_K/m-00002-of-00002.gguf"};
  const Paths paths = {shards[1], "Q8_0/m-00001-of-00002.gguf", shards[0]};
  EXPECT_EQ(files(paths, {"Q6_K"}), shards);
  EXPECT_EQ(files(paths, {"", shards[1]}), shards);
}

TEST(Selection, TakesOnlyWhatACheckpointNeeds) {
  const Paths paths = {"README.md",       "config.json",       "consolidated.safetensors",
                       "tokenizer.json",  "pytorch_model.bin", "model-00001-of-00001.safetensors",
                       "onnx/model.onnx", "onnx/config.json",  "model.safetensors.index.json"};
  EXPECT_THAT(files(paths, {"Q8_0"}), ElementsAre("config.json", "tokenizer.json", paths[5], paths[8]));
  EXPECT_THAT(files(paths, {.weights = false}), ElementsAre("config.json", "tokenizer.json"));
  EXPECT_THAT(files({"config.json", "pytorch_model.bin"}), IsEmpty());
}

TEST(Selection, KnowsPathsThatLeaveTheFolder) {
  for (const char* path : {"", "/m.gguf", "../m.gguf", "a/../../m.gguf", "a/..", "a\\m.gguf", "a\nb"}) {
    EXPECT_FALSE(is_safe_path(path)) << path;
  }
  EXPECT_TRUE(is_safe_path("sub folder/m..1.gguf"));
}

}  // namespace
}  // namespace hearth::hub
